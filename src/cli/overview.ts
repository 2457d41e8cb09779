import {
  type CheckpointStore,
  describeError,
  type PendingCall,
  readTriggerSessions,
  type SessionStatus,
  type Sessions,
  type TriggerStatus,
  type Usage,
} from '../index.js';
import { recordsKey, triggerSessions } from '../journal/keys.js';
import { detailOf } from './timeline-marks.js';

/**
 * A call that takes an answer. It waits for an `approval`, for its `result`, or to hear what became of it if that is
 * `unknown`. A `sleep` ends by itself, and an answer only ends it sooner.
 */
export interface Need extends PendingCall {
  readonly kind: 'approval' | 'result' | 'unknown' | 'sleep';
}

export type TriggerRow = Pick<TriggerStatus, 'agentId' | 'phase' | 'reason' | 'detail' | 'dueAt' | 'rounds'>;

/** One session in the morning. Its texts are as they are stored. */
export interface Row {
  readonly sessionId: string;
  /**
   * An ended session has its ending's status. `queued` has only messages so far. `external` has only a trigger's
   * records, as when the agent runs in OpenClaw.
   */
  readonly state: (typeof STATES)[number];
  /** Why it ended or paused. */
  readonly reason: string | undefined;
  /** More about that, or why it is `unreadable`. */
  readonly detail: string | undefined;
  /** When a pause ends by itself. */
  readonly resumeAt: number | undefined;
  readonly agent: string | undefined;
  /** The status's. An `unreadable` or `external` session has none. */
  readonly usage: Usage | undefined;
  readonly updatedAt: number | undefined;
  /** The calls that wait for somebody, and those that do not. */
  readonly needs: readonly Need[];
  readonly sleeps: readonly Need[];
  readonly queued: SessionStatus['queued'];
  /** One for each agent whose trigger has records of it. */
  readonly triggers: readonly TriggerRow[];
  /** What the row was made of. */
  readonly status: SessionStatus | undefined;
}

export const STATES = [
  'running',
  'crashed',
  'paused',
  'queued',
  'completed',
  'stopped',
  'failed',
  'external',
  'unreadable',
] as const;

type Keys = Iterable<string> | AsyncIterable<string>;

interface Source {
  readonly store: CheckpointStore;
  readonly sessions: Sessions;
}

/** A row for each session, in the order of `byUrgency`. One that cannot be read hides no other. */
export async function readOverview({ store, sessions }: Source): Promise<Row[]> {
  const rows = new Map<string, Row>();
  const onError = (error: unknown, sessionId: string): void =>
    void rows.set(sessionId, unreadableRow(sessionId, error));
  for await (const status of sessions.statuses({ onError })) rows.set(status.sessionId, rowOf(status));
  for await (const trigger of readTriggerSessions(store))
    rows.set(trigger.sessionId, withTrigger(rows.get(trigger.sessionId), trigger));
  return [...rows.values()].sort(byUrgency);
}

/** One session's row, or `undefined` for an unknown id. With the keys of its trigger's records, no listing is needed. */
export async function readRow(
  { store, sessions }: Source,
  sessionId: string,
  recordKeys: Keys = recordKeysOf(store, sessionId),
): Promise<Row | undefined> {
  let row = await sessions.status(sessionId).then(
    (status) => status && rowOf(status),
    (error: unknown) => unreadableRow(sessionId, error),
  );
  for await (const trigger of readTriggerSessions(listingOnly(store, recordKeys))) row = withTrigger(row, trigger);
  return row;
}

export function rowOf(status: SessionStatus): Row {
  const { sessionId, ending, agent, usage, updatedAt, queued } = status;
  const calls = answerableIn(status);
  const isQueued = ending?.status === 'paused' && ending.reason === 'waiting' && ending.pending.length === 0;
  return {
    sessionId,
    state: isQueued ? 'queued' : (ending?.status ?? (status.state as 'running' | 'crashed')),
    reason: isQueued ? undefined : ending?.reason,
    detail: detailOf(ending),
    resumeAt: ending && 'resumeAt' in ending && !isQueued ? ending.resumeAt : undefined,
    agent,
    usage,
    updatedAt,
    needs: calls.filter(({ kind }) => kind !== 'sleep'),
    sleeps: calls.filter(({ kind }) => kind === 'sleep'),
    queued,
    triggers: [],
    status,
  };
}

export function answerableIn({ pending, waiting, sleeping, unknown }: SessionStatus): Need[] {
  const kindOf = (callId: string): Need['kind'] =>
    sleeping.includes(callId) ? 'sleep' : waiting.includes(callId) ? 'result' : 'approval';
  return [
    ...pending.map((call): Need => ({ kind: kindOf(call.callId), ...call })),
    ...unknown.map((call): Need => ({ kind: 'unknown', ...call })),
  ];
}

/** Whether another round may follow with nobody writing. */
export function isBetweenRounds({ phase }: TriggerRow): boolean {
  return phase === 'deciding' || phase === 'countdown' || phase === 'stopped';
}

/** Those with a call that waits for somebody come first, then the unreadable and the crashed, and then the newest. */
export function byUrgency(one: Row, other: Row): number {
  const rank = ({ needs, state }: Row): number =>
    needs.length > 0 ? 0 : state === 'unreadable' || state === 'crashed' ? 1 : 2;
  return (
    rank(one) - rank(other) ||
    (other.updatedAt ?? 0) - (one.updatedAt ?? 0) ||
    (one.sessionId < other.sessionId ? -1 : 1)
  );
}

function unreadableRow(sessionId: string, error: unknown): Row {
  return { ...bareRow(sessionId, 'unreadable'), detail: describeError(error) };
}

function withTrigger(row: Row | undefined, trigger: TriggerStatus): Row {
  const { sessionId, agentId, phase, reason, detail, dueAt, rounds } = trigger;
  const triggers = [...(row?.triggers ?? []), { agentId, phase, reason, detail, dueAt, rounds }];
  return { ...(row ?? bareRow(sessionId, 'external')), triggers };
}

function bareRow(sessionId: string, state: Row['state']): Row {
  const unknown = { reason: undefined, detail: undefined, resumeAt: undefined, agent: undefined, usage: undefined };
  return {
    sessionId,
    state,
    ...unknown,
    updatedAt: undefined,
    needs: [],
    sleeps: [],
    queued: [],
    triggers: [],
    status: undefined,
  };
}

async function* recordKeysOf(store: CheckpointStore, sessionId: string): AsyncIterable<string> {
  for await (const session of triggerSessions(store)) if (session.sessionId === sessionId) yield recordsKey(session);
}

/** The store with a list of these keys alone, so that only their records are read. */
function listingOnly(store: CheckpointStore, keys: Keys): CheckpointStore {
  return {
    load: store.load.bind(store),
    append: store.append.bind(store),
    delete: store.delete.bind(store),
    loadSnapshot: store.loadSnapshot?.bind(store),
    async *list() {
      yield* keys;
    },
  };
}
