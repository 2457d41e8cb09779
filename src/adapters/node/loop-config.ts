import { readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, extname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as z from 'zod/mini';
import {
  type CheckpointStore,
  describeError,
  type LoopOptions,
  LoopwrightError,
  maxIterations,
  RetryPolicy,
  type RunView,
  type StopCondition,
  timeoutMs,
} from '../../index.js';
import { FileCheckpointStore } from '../../stores/file/store.js';
import { callback, checkOptions, identifier } from '../../support/options.js';
import { printable } from '../../support/text.js';

/** Options of `loadLoopConfig`. */
export interface LoadLoopConfigOptions<Name extends string = string, Context = unknown> {
  /** Your own conditions, for the file to name in `stop_conditions`. Only those that it names are used. */
  readonly conditions?: readonly StopCondition<Name, RunView<Context>>[] | undefined;
  /** Conditions that hold whatever the file names. The file's own limits replace those of the same name. */
  readonly stopWhen?: readonly StopCondition<Name, RunView<Context>>[] | undefined;
  /** Your own policies, to which the file's `max_retries` is added as `tools`. */
  readonly retry?: LoopOptions['retry'] | undefined;
}

/** The loop options that a file sets. A key that the file does not set is absent, so it spreads over your own. */
export interface LoopFileConfig<Name extends string = never, Context = unknown> {
  /** The file's limits. They have a key of their own, so that a spread leaves your `stopWhen` and `retry` in place. */
  readonly overrides?: {
    readonly stopWhen?: readonly StopCondition<Name | 'max_iterations' | 'timeout', RunView<Context>>[];
    readonly retry?: LoopOptions['retry'];
  };
  readonly toolErrorHint?: string;
  readonly store?: CheckpointStore;
}

const conditions = z.optional(z.array(z.looseObject({ watch: callback }, 'expected a StopCondition')));
const retrySchema = z.optional(z.record(z.string(), z.unknown(), 'expected { model, tools }'));
const optionsSchema = z.strictObject({ conditions, stopWhen: conditions, retry: retrySchema });

const MAX_FILE_BYTES = 100_000;

/** These end a run whether or not the file lists them. */
const ALWAYS_ON = ['agent_declares_done', 'user_interrupted', 'max_iterations', 'timeout', 'error_threshold', 'stuck'];

/** Causes of a syntax error that the parser's own message does not name. */
const SLIPS: readonly (readonly [RegExp, string])[] = [
  [/^```/m, 'a Markdown fence'],
  [/^[ \t]*\/[/*]/m, 'a // or /* comment, where only # begins one'],
  [/[\u00a0\u3000]/, 'a no-break or full-width space, where a plain one may be needed'],
  [/\w：/, 'a full-width colon after a key'],
];

/**
 * Reads a YAML or JSON file into options for an `ExecutionLoop`. Throws an `invalid_option` error that names the file
 * and the key. It is synchronous, since a promise spread by mistake would drop every limit in silence.
 */
export function loadLoopConfig<Name extends string = never, Context = unknown>(
  path: string | URL,
  options: LoadLoopConfigOptions<Name, Context> = {},
): LoopFileConfig<Name, Context> {
  checkOptions('loadLoopConfig: path', z.union([identifier, z.instanceof(URL)], 'expected a path'), path);
  checkOptions('loadLoopConfig', optionsSchema, options);
  const offered = (options.conditions ?? []).flatMap((one) => one.members ?? [one]);
  const own = (options.stopWhen ?? []).flatMap((one) => one.members ?? [one]);

  const file = resolve(path instanceof URL ? fileURLToPath(path) : path);
  const settings = readSettings(file, [...new Set([...ALWAYS_ON, ...[...offered, ...own].map(({ name }) => name)])]);
  const { max_iterations: iterations, timeout: seconds, checkpoint_path: checkpointPath } = settings;
  const { max_retries: maxRetries, fallback } = settings.on_error ?? {};
  const named = (settings.stop_conditions ?? []).flatMap((listed) => offered.filter(({ name }) => name === listed));
  const limits = [
    ...(iterations === undefined ? [] : [maxIterations(iterations)]),
    ...(seconds === undefined ? [] : [timeoutMs(Math.round(seconds * 1000))]),
  ];
  const stopWhen = [...own.filter(({ name }) => !limits.some((one) => one.name === name)), ...named, ...limits];
  const retry = maxRetries === undefined ? options.retry : { ...options.retry, tools: new RetryPolicy({ maxRetries }) };
  const keeps = checkpointPath !== undefined && settings.cache_intermediate !== false;
  const overrides = { ...(stopWhen.length > 0 && { stopWhen: [...new Set(stopWhen)] }), ...(retry && { retry }) };
  return {
    ...(Object.keys(overrides).length > 0 && { overrides }),
    ...(fallback !== undefined && { toolErrorHint: fallback }),
    ...(keeps && { store: new FileCheckpointStore(journalFolder(file, checkpointPath)) }),
  };
}

interface Settings {
  readonly max_iterations?: number;
  readonly timeout?: number;
  readonly stop_conditions?: readonly string[];
  readonly on_error?: { readonly max_retries?: number; readonly fallback?: string };
  readonly cache_intermediate?: boolean;
  readonly checkpoint_path?: string;
}

function readSettings(file: string, conditionNames: readonly string[]): Settings {
  try {
    const { size } = statSync(file);
    if (size > MAX_FILE_BYTES) throw new Error(`it has ${size} bytes, and the limit is ${MAX_FILE_BYTES}`);
    // Loaded here, so that a program without a config file does not pay for the parser. JSON is YAML too.
    const yaml: typeof import('yaml') = createRequire(import.meta.url)('yaml');
    const text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
    const document = yaml.parseDocument(text.replace(/\r\n?/g, '\n'), { merge: true, stringKeys: true });
    const [problem] = [...document.errors, ...document.warnings];
    if (problem) {
      const slips = SLIPS.filter(([pattern]) => pattern.test(text)).map(([, name]) => `The file has ${name}`);
      // The rest of the parser's message quotes the file, which may be the wrong one and hold secrets.
      throw new Error([problem.message.split(':\n')[0], ...slips].join('. '));
    }
    return checkOptions('bad settings', fileSchema(conditionNames), document.toJS()).agent.execution_loop;
  } catch (error) {
    throw new LoopwrightError('invalid_option', printable(`${file}: ${describeError(error)}`, 4000));
  }
}

function fileSchema(conditionNames: readonly string[]): z.ZodMiniType<{ agent: { execution_loop: Settings } }> {
  const expecting = (what: string): { error: (issue: { input?: unknown }) => string } => ({
    error: ({ input }) => `expected ${what}, got ${shown(input)}`,
  });
  const section = <Shape extends z.core.$ZodShape>(shape: Shape): z.ZodMiniObject<Shape, z.core.$strict> =>
    z.strictObject(shape, {
      error: ({ code }) =>
        code === 'invalid_type' ? `expected a section with the keys ${Object.keys(shape).join(', ')}` : undefined,
    });
  // JSON has no way to write infinity as a number.
  const limit = (what: string, fits: (value: number) => boolean): z.ZodMiniType<number> =>
    z.pipe(
      z.transform((value) => (value === 'Infinity' ? Infinity : value)),
      z.custom<number>(
        (value) => value === Infinity || (typeof value === 'number' && value >= 0 && fits(value)),
        expecting(`${what} without quotes, 0 or more, or Infinity`),
      ),
    );
  const count = limit('a whole number', Number.isInteger);
  const text = z.string(expecting('text')).check(z.regex(/\S/, 'expected text that is not blank'));
  const name = z.enum(conditionNames, expecting(`one of ${conditionNames.join(', ')}`));

  const settings = section({
    max_iterations: z.optional(count),
    timeout: z.optional(limit('a number of seconds', Number.isFinite)),
    stop_conditions: z.optional(z.array(name, expecting('a list of names'))),
    on_error: z.optional(section({ max_retries: z.optional(count), fallback: z.optional(text) })),
    cache_intermediate: z.optional(z.boolean(expecting('true or false'))),
    checkpoint_path: z.optional(text),
  }).check(
    z.refine((given) => !given.cache_intermediate || given.checkpoint_path !== undefined, {
      path: ['cache_intermediate'],
      error: 'true needs a checkpoint_path. With a store of your own, leave both out',
    }),
  );
  return section({ agent: section({ execution_loop: settings }) });
}

/** A section is not quoted, since one that was indented wrongly may hold secrets. */
function shown(value: unknown): string {
  if (value === null || value === undefined) return 'nothing';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a section';
  return printable(typeof value === 'string' ? JSON.stringify(value) : String(value), 60);
}

/** Relative to the config file, so that a restart from another working folder finds the same journals. */
function journalFolder(file: string, checkpointPath: string): string {
  const path = checkpointPath.replaceAll('\\', '/');
  const folder = path.endsWith('/') ? path : path.slice(0, path.length - extname(path).length);
  return resolve(
    dirname(file),
    folder.replace(/^~(?=\/|$)/, () => homedir()),
  );
}
