import type { TriggerStatus } from '../../index.js';
import { EXIT } from '../command.js';

/** Why `run` exits. */
export interface Ending {
  readonly reason: string;
  readonly detail: string;
}

const EXIT_CODES: Readonly<Record<string, number>> = {
  all_features_pass: EXIT.ok,
  no_tasks_left: EXIT.ok,
  max_cost: 4,
  max_rounds: 5,
  no_progress: 6,
  tasks_set_aside: 6,
  needs_user: 7,
  stop_file: 8,
  aborted: 8,
  paused: 8,
  already_running: 9,
  superseded: 9,
  interrupted: 130,
};

const NO_COST =
  'The agent reported no cost for a round, so --max-cost cannot hold. Leave it out and use --max-rounds, or give --reset-budget if the agent does report costs and was only cut off';

const REMOVED =
  'The journal was deleted during the work, and the count of its cost with it. If the agent did that, as `git clean -x` does, put --store outside the project';

export const MESSAGE_FAILED: Ending = {
  reason: 'message_failed',
  detail: 'No task is left, but the round that had your message failed. See what it did before you send that again',
};

export function exitCodeOf({ reason }: Ending): number {
  return Object.hasOwn(EXIT_CODES, reason) ? (EXIT_CODES[reason] as number) : EXIT.failed;
}

/** The ending of a session that has come to rest. */
export function endingOf({ phase, reason = phase, detail = '', usage }: TriggerStatus): Ending {
  if (reason === 'new') return { reason: 'session_removed', detail: REMOVED };
  if (reason !== 'max_cost') return { reason, detail };
  const advice = `${detail}. To go on, raise --max-cost or give --reset-budget`;
  return { reason, detail: usage.unpricedReplies > 0 ? NO_COST : advice };
}
