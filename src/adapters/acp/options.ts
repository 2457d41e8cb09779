import * as z from 'zod';
import { type CheckpointStore, type LoopOptions, optionKinds } from '../../index.js';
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
  /** Further conditions on a turn. One replaces the default of the same name. */
  readonly stopWhen?: LoopOptions['stopWhen'] | undefined;
}

export const optionsSchema = z.strictObject({
  command: commandSchema,
  dir: optionKinds.identifier.default('.'),
  env: z.custom<NodeJS.ProcessEnv>((env) => typeof env === 'object' && env !== null, 'expected an object').optional(),
  store: z.unknown().optional(),
  allow: z.array(z.enum(CALL_KINDS)).default([]),
  maxSteps: optionKinds.count(1).default(500),
  timeoutMs: optionKinds.timeLimit.default(3_600_000),
  stopWhen: z.unknown().optional(),
});
