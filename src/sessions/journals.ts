import { type Fact, type JournalEntry, type Post, toEntry } from '../journal/entry.js';
import { sessionKey } from '../journal/keys.js';
import { Log } from '../journal/log.js';
import { sessionCodec } from '../journal/saved-session.js';
import type { SessionState } from '../journal/session-state.js';
import type { CheckpointStore } from '../journal/store.js';
import { shortRandomId } from '../support/random-id.js';
import { unref } from '../support/timer.js';
import { Turns } from '../support/turns.js';
import { Liveness } from './liveness.js';
import { awaitRemoval } from './removal.js';
import { jobsOf, type SessionTree } from './tree.js';

export type SessionLog = Log<SessionState, JournalEntry>;

const CACHED_SESSIONS = 128;
/** How often a live run looks for what other processes have posted. */
const POLL_MS = 400;

/** The sessions of one store, as one loop or one `openSessions` works on them. */
export class Journals {
  readonly store: CheckpointStore;
  readonly liveness: Liveness;
  /** The runs of one session take turns. */
  readonly turns = new Turns();
  /** What is stored, for any number of readers and posters. */
  readonly #shared = new Map<string, SessionLog>();
  /** What runs have left behind. A run folds facts before they are stored, so it shares its log with nobody. */
  readonly #spare = new Map<string, SessionLog>();
  readonly #polls = new Map<string, () => void>();
  #stopPolling: (() => void) | undefined;

  constructor(store: CheckpointStore) {
    this.store = store;
    this.liveness = Liveness.of(store);
  }

  /** The session as it is stored now. The state is shared, and changes with the next read. */
  read(sessionId: string): Promise<SessionState> {
    return this.#sharedLog(sessionId).refresh();
  }

  async readTree(sessionId: string): Promise<SessionTree> {
    return this.treeOf(await this.read(sessionId));
  }

  /** Reads the children that a session waits for. */
  async treeOf(state: SessionState): Promise<SessionTree> {
    const tree: SessionTree = { state, children: undefined };
    for (const { child } of jobsOf(state)) {
      if (!child) continue;
      tree.children ??= new Map();
      tree.children.set(child.sessionId, await this.readTree(child.sessionId));
    }
    return tree;
  }

  /** Stores what `decide` makes of the session, and resolves to whether there was anything. It may be asked again. */
  async post(sessionId: string, decide: (state: SessionState) => Post | undefined): Promise<boolean> {
    for (;;) {
      let leaving: SessionState | undefined;
      const stored = await this.append(sessionId, (state) => {
        leaving = state.removal ? state : undefined;
        return leaving ? undefined : decide(state);
      });
      if (!leaving) return stored;
      await awaitRemoval(this, leaving);
    }
  }

  /** Like `post`, even for a session that is being removed. */
  async append(sessionId: string, decide: (state: SessionState) => Post | undefined): Promise<boolean> {
    const stored = await this.#sharedLog(sessionId).write((state) => {
      const post = decide(state);
      return post ? entriesAfter(state, [post], () => 0) : [];
    });
    if (stored) this.liveness.announce(sessionId);
    return stored;
  }

  /** A log for one run alone. It may give it back, if the state then equals what is stored. */
  takeLog(sessionId: string): SessionLog {
    const log = this.#spare.get(sessionId) ?? this.#newLog(sessionId);
    this.#spare.delete(sessionId);
    return log;
  }

  giveBack(log: SessionLog): void {
    remember(this.#spare, log);
  }

  forget(sessionId: string): void {
    this.#shared.delete(sessionId);
    this.#spare.delete(sessionId);
  }

  /** Calls `poll` whenever a live run may have been posted to, until `stopPolling`. All runs share one timer. */
  startPolling(sessionId: string, poll: () => void): void {
    this.#polls.set(sessionId, poll);
    if (this.#stopPolling) return;
    const pollAll = (): void => {
      for (const each of this.#polls.values()) each();
    };
    const timer = unref(setInterval(pollAll, POLL_MS));
    const stopListening = this.liveness.listen((posted) => this.#polls.get(posted)?.());
    this.#stopPolling = () => {
      clearInterval(timer);
      stopListening();
    };
  }

  stopPolling(sessionId: string): void {
    if (!this.#polls.delete(sessionId) || this.#polls.size > 0) return;
    this.#stopPolling?.();
    this.#stopPolling = undefined;
  }

  #sharedLog(sessionId: string): SessionLog {
    return remember(this.#shared, this.#shared.get(sessionId) ?? this.#newLog(sessionId));
  }

  #newLog(sessionId: string): SessionLog {
    return new Log(this.store, sessionKey(sessionId), sessionCodec(sessionId));
  }
}

/** Facts as the entries that follow `state`. The first of a journal gives it its epoch. */
export function entriesAfter(
  state: SessionState,
  facts: readonly Fact[],
  msOf: (fact: Fact) => number,
): JournalEntry[] {
  const epoch = state.epoch || shortRandomId();
  return facts.map((fact) => toEntry(fact, epoch, msOf(fact), Date.now()));
}

/**
 * A full cache drops a log at random. Dropping the oldest would miss every time when sessions take
 * turns, as soon as there is one too many. A log that is in use stays, since it keeps its session's posts in order.
 */
function remember(cache: Map<string, SessionLog>, log: SessionLog): SessionLog {
  cache.delete(log.state.sessionId);
  let skipped = cache.size === CACHED_SESSIONS ? Math.floor(Math.random() * CACHED_SESSIONS) : 0;
  for (const [sessionId, other] of cache) {
    if (cache.size < CACHED_SESSIONS) break;
    if (skipped-- > 0) continue;
    if (other.isBusy) break;
    cache.delete(sessionId);
  }
  cache.set(log.state.sessionId, log);
  return log;
}
