import { isChild, rootOf, sessionIdOf, triggerSessionOf } from '../../journal/keys.js';
import { inBatches } from '../../support/in-batches.js';
import type { OpenedStore } from '../open-store.js';
import { type Row, readRow } from '../overview.js';
import { BackgroundRead } from './background-read.js';
import type { SessionNeed } from './protocol.js';

/** A store's `watch` may miss a change. So each refresh also reads a few rows in turn, and now and then lists all. */
const ROWS_IN_TURN = 20;
const MIN_LIST_PAUSE_MS = 5000;
const LIST_PAUSE_PER_MS = 30;

/** A row for every session of a store. It reads only when it is asked, and then mostly what has changed. */
export class LiveRows {
  /** The row that was read longest ago is first. */
  readonly rows = new Map<string, Row>();
  /** In the order in which they were found. */
  readonly needs = new Map<string, SessionNeed>();
  readonly reading = new BackgroundRead(() => this.#refresh());
  readonly #source: OpenedStore;
  readonly #signal: AbortSignal;
  readonly #changedKeys = new Set<string>();
  /** The keys of each session's trigger records. */
  readonly #recordKeys = new Map<string, Set<string>>();
  #listAt = 0;

  constructor(source: OpenedStore, signal: AbortSignal) {
    this.#source = source;
    this.#signal = signal;
    const unwatch = source.store.watch?.((key) => this.#changedKeys.add(key));
    signal.addEventListener('abort', () => unwatch?.());
  }

  /** Reads one session afresh. */
  async read(sessionId: string): Promise<Row | undefined> {
    let row = await readRow(this.#source, sessionId, this.#recordKeys.get(sessionId) ?? []);
    // A store that is away for a moment has answered no call.
    if (row?.state === 'unreadable') row = { ...row, needs: this.rows.get(sessionId)?.needs ?? [] };
    if (!isChild(sessionId)) this.#keep(sessionId, row);
    return row;
  }

  #keep(sessionId: string, row: Row | undefined): void {
    const keyOf = ({ kind, callId }: Row['needs'][number]): string => JSON.stringify([sessionId, kind, callId]);
    const current = new Map((row ? needsOf(row) : []).map((need) => [keyOf(need), need]));
    for (const key of this.rows.get(sessionId)?.needs.map(keyOf) ?? []) if (!current.has(key)) this.needs.delete(key);
    for (const [key, need] of current) this.needs.set(key, need);
    this.rows.delete(sessionId);
    if (row) this.rows.set(sessionId, row);
  }

  async #refresh(): Promise<void> {
    for await (const _ of inBatches(this.#toRead(), (sessionId) => this.read(sessionId))) this.#signal.throwIfAborted();
  }

  async *#toRead(): AsyncIterable<string> {
    const due = new Set<string>();
    for (const { sessionId, state, resumeAt = Infinity } of this.rows.values()) {
      // A crash and an expiry write nothing.
      if (due.size < ROWS_IN_TURN || state === 'running' || resumeAt <= Date.now()) due.add(sessionId);
    }
    for (const key of [...this.#changedKeys]) {
      this.#changedKeys.delete(key);
      const sessionId = this.#ownerOf(key);
      if (sessionId !== undefined) due.add(sessionId);
    }
    yield* due;
    if (Date.now() >= this.#listAt) yield* this.#newAndGone();
  }

  async *#newAndGone(): AsyncIterable<string> {
    const began = Date.now();
    const gone = new Set(this.rows.keys());
    const isFirst = gone.size === 0;
    const triggered = new Set<string>();
    for await (const key of this.#source.store.list()) {
      if (isChild(key)) continue;
      const sessionId = this.#ownerOf(key);
      if (sessionId === undefined) continue;
      gone.delete(sessionId);
      if (sessionIdOf(key) === undefined) triggered.add(sessionId);
      else if (!this.rows.has(sessionId)) yield sessionId;
    }
    const pauseMs = isFirst ? 0 : (Date.now() - began) * LIST_PAUSE_PER_MS;
    this.#listAt = Date.now() + Math.max(MIN_LIST_PAUSE_MS, pauseMs);
    yield* gone;
    for (const sessionId of triggered) {
      if (this.rows.get(sessionId)?.triggers.length !== this.#recordKeys.get(sessionId)?.size) yield sessionId;
    }
  }

  /** The session that a journal tells of: its own, a subagent's or a trigger's. */
  #ownerOf(key: string): string | undefined {
    const sessionId = triggerSessionOf(key)?.sessionId;
    if (sessionId === undefined) return isChild(key) ? rootOf(key) : sessionIdOf(key);
    this.#recordKeys.set(sessionId, (this.#recordKeys.get(sessionId) ?? new Set<string>()).add(key));
    return sessionId;
  }
}

export function needsOf({ needs, sessionId, agent, updatedAt, resumeAt }: Row): SessionNeed[] {
  return needs.map((need) => ({ ...need, sessionId, agent, updatedAt, resumeAt }));
}
