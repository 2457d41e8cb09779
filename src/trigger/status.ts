import type { AgentSession } from '../journal/keys.js';
import type { Usage } from '../model/usage.js';
import type { Round } from './conditions.js';
import type { ReplyFact } from './records.js';

/** Where a session stands. Each change makes a new object, so work begun for one phase can tell that it is stale. */
export type Phase =
  | { readonly name: 'working' | 'stopped' }
  | { readonly name: 'deciding'; readonly reply: ReplyFact | undefined; readonly by: string }
  | { readonly name: 'countdown'; readonly dueAt: number }
  | { readonly name: 'sent'; readonly by: string }
  | { readonly name: 'idle' | 'held' | 'parked'; readonly reason: string; readonly detail: string };

/** A session, as its records have it. */
export interface TriggerStatus extends AgentSession {
  /**
   * `working`: the agent is on a turn that the trigger did not send. `deciding`: a reply is being checked.
   * `sent`: a round awaits its reply. `stopped`: the stop flag is set. `held`: a turn is paused, as for an approval.
   */
  readonly phase: Phase['name'];
  /**
   * Why it is `idle`, `held` or `parked`.
   *
   * - Idle as `stop_token` or `aborted`, it waits for a user. As `new`, `no_assistant_text` or `no_message`, it waits
   *   for any reply.
   * - Parked, it has a condition's name, a `halted` reply's reason, `condition_timeout`, `unanswered`,
   *   `no_gateway_config`, `paused` or `unreadable`.
   */
  readonly reason: string | undefined;
  readonly detail: string | undefined;
  /** When a `countdown` ends, in milliseconds since 1970. */
  readonly dueAt: number | undefined;
  /** This and the next three count from when a user last wrote. `resume` resets all but the usage. */
  readonly rounds: number;
  readonly usage: Usage;
  readonly elapsedMs: number;
  readonly last: Round | undefined;
}
