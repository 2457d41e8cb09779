import { readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import * as z from 'zod/mini';
import { describeError, LoopwrightError } from '../../index.js';
import { checkOptions } from '../../support/options.js';
import { printable } from '../../support/text.js';

const MAX_FILE_BYTES = 100_000;

/** Causes of a syntax error that the parser's own message does not name. */
const COMMON_MISTAKES: readonly (readonly [RegExp, string])[] = [
  [/^```/m, 'a Markdown fence'],
  [/^[ \t]*\/[/*]/m, 'a // or /* comment, where only # begins one'],
  [/[\u00a0\u3000]/, 'a no-break or full-width space, where a plain one may be needed'],
  [/\w：/, 'a full-width colon after a key'],
];

interface Settings {
  readonly max_iterations?: number;
  readonly timeout?: number;
  readonly stop_conditions?: readonly string[];
  readonly on_error?: { readonly max_retries?: number; readonly fallback?: string };
  readonly cache_intermediate?: boolean;
  readonly checkpoint_path?: string;
}

/** Reads and checks a config file, in which `stop_conditions` may have only these names. */
export function readSettings(file: string, conditionNames: readonly string[]): Settings {
  try {
    const { size } = statSync(file);
    if (size > MAX_FILE_BYTES) throw new Error(`it has ${size} bytes, and the limit is ${MAX_FILE_BYTES}`);
    // Loaded here, so that a program without a config file does not pay for the parser. JSON is YAML too.
    const yaml: typeof import('yaml') = createRequire(import.meta.url)('yaml');
    const text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
    const document = yaml.parseDocument(text.replace(/\r\n?/g, '\n'), { merge: true, stringKeys: true });
    const [problem] = [...document.errors, ...document.warnings];
    if (problem) {
      const mistakes = COMMON_MISTAKES.filter(([pattern]) => pattern.test(text)).map(
        ([, name]) => `The file has ${name}`,
      );
      // The rest of the parser's message quotes the file, which may be the wrong one and hold secrets.
      throw new Error([problem.message.split(':\n')[0], ...mistakes].join('. '));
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
