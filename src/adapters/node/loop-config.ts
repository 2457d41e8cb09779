import { homedir } from 'node:os';
import { dirname, extname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as z from 'zod/mini';
import {
  type CheckpointStore,
  type LoopOptions,
  maxIterations,
  RetryPolicy,
  type RunView,
  type StopCondition,
  timeoutMs,
} from '../../index.js';
import { FileCheckpointStore } from '../../stores/file/store.js';
import { callback, checkOptions, identifier } from '../../support/options.js';
import { readSettings } from './config-file.js';

/** Options of `loadLoopConfig`. */
export interface LoadLoopConfigOptions<Name extends string = string, Context = unknown> {
  /**
   * Your own conditions, for the file to name in `stop_conditions`. Only those that it names are used. One with a
   * default's name, such as `errorThreshold(3)`, then replaces that default.
   */
  readonly conditions?: readonly StopCondition<Name, RunView<Context>>[] | undefined;
  /**
   * Conditions that hold whatever the file names, such as one that `wrapUp.on` needs. The file's own limits replace those
   * of the same name.
   */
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
  /** The file's `on_error.fallback`. */
  readonly toolErrorHint?: string;
  /** A file store at the file's `checkpoint_path`. */
  readonly store?: CheckpointStore;
}

const conditions = z.optional(z.array(z.looseObject({ watch: callback }, 'expected a StopCondition')));
const retrySchema = z.optional(z.record(z.string(), z.unknown(), 'expected { model, tools }'));
const optionsSchema = z.strictObject({ conditions, stopWhen: conditions, retry: retrySchema });

/** These end a run whether or not the file lists them. */
const ALWAYS_ON = ['agent_declares_done', 'user_interrupted', 'max_iterations', 'timeout', 'error_threshold', 'stuck'];

/**
 * Reads a YAML or JSON file into options for an `ExecutionLoop`. Spread them after your own. It is synchronous, since a
 * promise spread by mistake would drop every limit in silence.
 *
 * All keys are under `agent.execution_loop`, and all are optional.
 *
 * | Key | Meaning |
 * | --- | --- |
 * | `max_iterations` | A whole number, for `maxIterations` |
 * | `timeout` | Seconds of working time, for `timeoutMs` |
 * | `stop_conditions` | The names of those of your `conditions` that apply |
 * | `on_error.max_retries` | A `RetryPolicy` for every tool. It repeats a tool that is not `idempotent` only if the error shows that nothing happened |
 * | `on_error.fallback` | The `toolErrorHint`, which the model reads when a tool has failed for good |
 * | `checkpoint_path` | Where a `FileCheckpointStore` keeps the journals |
 * | `cache_intermediate` | `false` leaves `checkpoint_path` unused, and `true` requires one. It is unrelated to a tool's `cache` |
 *
 * Zero is literal. Only `Infinity` lifts a limit: `.inf` or `Infinity` in YAML, and `"Infinity"` in JSON.
 * `agent_declares_done`, `user_interrupted`, `max_iterations`, `timeout`, `error_threshold` and `stuck` apply whether or
 * not `stop_conditions` names them.
 *
 * `checkpoint_path`, less its extension, is a folder with one journal for each session. A path that ends in `/` is the
 * folder as it is. A relative path starts from the config file's folder, `~` is the home folder, and `\` separates too.
 *
 * An unknown or repeated key, a bad value or bad syntax throws an `invalid_option` error that names the file and the
 * key. So does a file that is missing, is not UTF-8, or is over 100,000 bytes.
 *
 * The `yaml` package is loaded with `require` on the first call. If you bundle your program, keep it installed.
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

/** Relative to the config file, so that a restart from another working folder finds the same journals. */
function journalFolder(file: string, checkpointPath: string): string {
  const path = checkpointPath.replaceAll('\\', '/');
  const folder = path.endsWith('/') ? path : path.slice(0, path.length - extname(path).length);
  return resolve(
    dirname(file),
    folder.replace(/^~(?=\/|$)/, () => homedir()),
  );
}
