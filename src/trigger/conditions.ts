import type { AgentSession } from '../journal/keys.js';
import { type Fold, type StopCondition, stopCondition, type Verdict } from '../stop/condition.js';
import type { Progress, Spending } from '../stop/views.js';
import { checkOptions, count } from '../support/options.js';
import type { Awaitable } from '../support/scope.js';
import type { ReplyOutcome } from './records.js';

/** A finished round, or a send that failed for good. */
export interface Round {
  /** Counts from 1 after each user's message. The reply to that message itself is round 0. */
  readonly round: number;
  readonly outcome: ReplyOutcome;
  /** The reply. A long one is cut in the middle, to 2,000 characters. */
  readonly text: string;
  /** What the host said of the outcome. */
  readonly detail: string | undefined;
  /** Its fingerprint differs from that of the last round that did not fail. */
  readonly progressed: boolean;
}

/** A session as a condition or a message function sees it. Every count is since a user last wrote or resumed it. */
export interface RoundsView extends Progress, Spending, AgentSession {
  /** How many messages the trigger has sent. */
  readonly rounds: number;
  readonly last: Round | undefined;
  /** Aborts when the answer is no longer wanted. */
  readonly signal: AbortSignal;
}

/** A reason to park a session. It is asked after each reply, and again before the next message. */
export type RoundCondition<Name extends string = string> = StopCondition<Name, RoundsView, Round>;

/** `stopCondition`, typed for a trigger's rounds. A `{ nudge }` is added to the next message. */
export function roundCondition<const Name extends string, State = never>(
  name: Name,
  rule: ((view: RoundsView) => Awaitable<Verdict>) | Fold<State, RoundsView, Round>,
): RoundCondition<Name> {
  return { ...stopCondition(name, rule as Fold<State, RoundsView, Round>), over: 'rounds' };
}

/** Parks after `limit` rounds without a user. */
export function maxRounds(limit: number): RoundCondition<'max_rounds'> {
  checkOptions('maxRounds', count(0), limit);
  return roundCondition('max_rounds', ({ rounds }) => rounds >= limit && `Reached ${limit} rounds without a user`);
}

/** Parks after `limit` failed rounds in a row. */
export function failedRounds(limit: number): RoundCondition<'failed_rounds'> {
  checkOptions('failedRounds', count(1), limit);
  return roundCondition('failed_rounds', {
    initial: () => 0,
    step: (streak, { outcome }) => (outcome === 'failed' ? streak + 1 : 0),
    check: (streak, { last }) =>
      streak >= limit && `${streak} rounds in a row failed${last?.detail ? `. The last: ${last.detail}` : ''}`,
    saved: { id: 'failed_rounds' },
  });
}

/** Parks after `limit` rounds in a row without progress. A failed round neither counts nor breaks the row. */
export function noProgress(limit: number): RoundCondition<'no_progress'> {
  checkOptions('noProgress', count(1), limit);
  return roundCondition('no_progress', {
    initial: () => 0,
    step: (streak, { outcome, progressed }) => (progressed ? 0 : streak + Number(outcome !== 'failed')),
    check: (streak) => streak >= limit && `${streak} rounds in a row made no progress`,
    saved: { id: 'no_progress' },
  });
}
