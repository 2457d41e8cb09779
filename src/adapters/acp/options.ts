import * as z from 'zod/mini';
import type { CheckpointStore, LoopOptions } from '../../index.js';
import { count, identifier, timeLimit } from '../../support/options.js';
import { commandSchema } from '../node/start-command.js';
import { CALL_KINDS, type CallKind } from './call-kinds.js';

/** Options of `acpAgent`. */
export interface AcpAgentOptions {
  /** Starts the agent. A string runs in `sh`; a list is a program and its arguments. It is never stored. */
  readonly command: string | readonly string[];
  /** The project's folder. Default: the current one. */
  readonly dir?: string | undefined;
  /** The agent's whole environment. Default: this process's, since the agent needs its keys. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
  /** Where the journals go. Default: memory. */
  readonly store?: CheckpointStore | undefined;
  /** The kinds of call that are granted without a person, beside `read` and `search`. */
  readonly allow?: readonly CallKind[] | undefined;
  /** The steps after which a turn is cancelled. Calls that run at once are one step. Default 500. */
  readonly maxSteps?: number | undefined;
  /** The working time after which a turn is cancelled. Default 3,600,000. */
  readonly timeoutMs?: number | undefined;
  /** Further conditions on a turn, such as your own `stuck()`. One replaces the default of the same name. */
  readonly stopWhen?: LoopOptions['stopWhen'] | undefined;
}

export const optionsSchema = z.strictObject({
  command: commandSchema,
  dir: z._default(identifier, '.'),
  env: z.optional(z.custom<NodeJS.ProcessEnv>((env) => typeof env === 'object' && env !== null, 'expected an object')),
  store: z.optional(z.unknown()),
  allow: z._default(z.array(z.enum(CALL_KINDS)), []),
  maxSteps: z._default(count(1), 500),
  timeoutMs: z._default(timeLimit, 3_600_000),
  stopWhen: z.optional(z.unknown()),
});
