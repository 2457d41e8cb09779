import { type AgentSession, recordsKey, triggerSessions } from '../journal/keys.js';
import { Log } from '../journal/log.js';
import type { CheckpointStore } from '../journal/store.js';
import { describeError } from '../support/errors.js';
import { inBatches } from '../support/in-batches.js';
import type { RoundCondition } from './conditions.js';
import type { TriggerRecord } from './records.js';
import { TriggerState } from './state.js';
import type { TriggerStatus } from './status.js';

export type TriggerLog = Log<TriggerState, TriggerRecord>;

export function openLog(
  store: CheckpointStore | undefined,
  session: AgentSession,
  conditions: readonly RoundCondition[],
): TriggerLog {
  const create = (): TriggerState => new TriggerState(session, conditions);
  return new Log(store, recordsKey(session), {
    create,
    keepsState: true,
    // A mere reader has no conditions, and its snapshot would be of no use to the trigger.
    save: (state) => (conditions.length > 0 ? state.save() : undefined),
    restore: (saved) => create().restore(saved),
  });
}

/** The status of every session in a trigger's store. It only reads, so any process may call it at any time. */
export async function* readTriggerSessions(store: CheckpointStore): AsyncIterable<TriggerStatus> {
  const read = (session: AgentSession): Promise<TriggerStatus> =>
    openLog(store, session, [])
      .refresh()
      .then(
        ({ status }) => status,
        (error: unknown) => unreadableStatus(session, error),
      );
  for await (const [, status] of inBatches(triggerSessions(store), read)) yield status;
}

/** How a listing shows a session whose records cannot be read, so that it hides no other. */
export function unreadableStatus(session: AgentSession, error: unknown): TriggerStatus {
  const { status } = new TriggerState(session, []);
  return { ...status, phase: 'parked', reason: 'unreadable', detail: describeError(error) };
}
