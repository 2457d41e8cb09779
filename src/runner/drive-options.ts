import * as z from 'zod/mini';
import type { RunResult } from '../loop/result.js';
import { conditionsOption } from '../stop/condition.js';
import { amount, callback, identifier } from '../support/options.js';
import type { TriggerOptions } from '../trigger/options.js';
import type { ReplyOutcome } from '../trigger/records.js';
import type { OutageOptions, WithContextSource } from './runner.js';

/** What any driver takes: the trigger's options, less its transport. `store` is by default the loop's. */
export interface RoundOptions extends Omit<TriggerOptions, 'send' | 'resumeTurn' | 'unanswered'> {
  /** The agent of every session, or of each; a session with none is not driven. Default `main`. */
  readonly agentId?: string | ((sessionId: string) => string | undefined) | undefined;
  /** Starts each round with an empty history. A person's message is kept until the model has read it. Default false. */
  readonly freshContext?: boolean | undefined;
  /** @internal A person's message does not refill the budget. For a session that runs only under this driver. */
  readonly countsAllMessages?: boolean | undefined;
  /** Your own reading of a run's result. With `undefined`, that of `reportOf` stands. */
  readonly outcomeOf?: ((result: RunResult<unknown>) => ReplyOutcome | undefined) | undefined;
}

/** Options of `driveLoop`. `context` goes to its runs: one value, or a function that gives one for each session. */
export type DriveOptions<Context = unknown> = RoundOptions & OutageOptions & WithContextSource<Context>;

export const driveSchema = z.looseObject({
  agentId: z.optional(z.union([identifier, callback], 'expected a non-empty string or a function')),
  freshContext: z.optional(z.boolean()),
  outcomeOf: z.optional(callback),
  outageMs: z.optional(amount),
  stopWhen: z.optional(conditionsOption),
  send: z.optional(z.undefined('the loop is the transport')),
  resumeTurn: z.optional(z.undefined('the loop resumes its own runs')),
  unanswered: z.optional(z.undefined('a loop always resumes its round')),
});
