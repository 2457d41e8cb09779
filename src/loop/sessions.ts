import * as z from 'zod';
import type { Ending, JournalEntry } from '../journal/entry.js';
import { forkEntries } from '../journal/fork.js';
import { sessionIdOf, sessionKey } from '../journal/keys.js';
import { fold } from '../journal/reader.js';
import type { CheckpointStore, Entry } from '../journal/store.js';
import type { Message } from '../model/message.js';
import type { Usage } from '../model/usage.js';
import type { Iteration } from '../stop/views.js';
import { hasCode, LoopwrightError } from '../support/errors.js';
import { checkOptions, identifier } from '../support/options.js';
import { randomId } from '../support/random-id.js';
import { printable } from '../support/text.js';
import type { SessionHome } from './lifecycle.js';
import { isDue, unknownSession } from './take-up.js';

/** A session as its journal has it. */
export interface Session {
  readonly sessionId: string;
  /** How the latest run ended or paused. `undefined` means that it is running, or crashed. */
  readonly ending: Ending | undefined;
  /** The id of the latest run's message. */
  readonly messageId: string | undefined;
  /** The history as the model would next see it. What a compaction cut is still in `entries`. */
  readonly messages: Message[];
  /** The latest run's finished iterations. */
  readonly iterations: readonly Iteration[];
  /** The latest run's usage. */
  readonly usage: Usage;
  readonly entries: readonly JournalEntry[];
}

/** Options of `sessions.fork`. */
export interface ForkOptions {
  /** The new session's id. Default: a random one. */
  readonly sessionId?: string | undefined;
  /** How many of the session's iterations to copy, counted over all its runs. Default: all that are finished. */
  readonly iterations?: number | undefined;
}

const forkSchema = z.strictObject({ sessionId: identifier.optional(), iterations: z.int().min(0).optional() });

/** Checks and folds a journal's entries, wherever they came from. Throws if they are damaged or of a newer format. */
export function readJournal(entries: readonly Entry[], sessionId: string = ''): Session {
  const { state, iterations } = fold(sessionId, entries);
  const { ending, usage } = state.run;
  const messages = state.sendableHistory();
  return {
    sessionId,
    ending,
    messageId: state.messageId,
    messages,
    iterations,
    usage,
    entries: entries as JournalEntry[],
  };
}

/** The sessions in a loop's store. */
export class Sessions {
  readonly #home: SessionHome;
  readonly #store: CheckpointStore;

  /** @internal */
  constructor(home: SessionHome) {
    this.#home = home;
    this.#store = home.store;
  }

  /** The id of every session, in no particular order. */
  async *list(): AsyncIterable<string> {
    for await (const key of this.#store.list()) {
      const sessionId = sessionIdOf(key);
      if (sessionId !== undefined) yield sessionId;
    }
  }

  /**
   * The sessions that `resume` should be called on: crashed, suspended, past their rate limit, or unreadable. A run
   * that another process is working on looks crashed too, so this is for a host with one process.
   */
  async *unfinished(): AsyncIterable<string> {
    for await (const sessionId of this.list()) {
      const due = await this.read(sessionId).then(
        (session) => session && isDue(session.ending),
        () => true,
      );
      if (due && !this.#home.turns.isBusy(sessionId)) yield sessionId;
    }
  }

  /** A session, or `undefined` for an unknown id. */
  async read(sessionId: string): Promise<Session | undefined> {
    const entries = await this.#store.load(keyOf('read', sessionId));
    return entries.length > 0 ? readJournal(entries, sessionId) : undefined;
  }

  /** Copies a session, and returns the copy's id. Continue it with `resume` or `run`; it has idempotency keys of its own. */
  async fork(sessionId: string, options: ForkOptions = {}): Promise<string> {
    const { sessionId: forkId = randomId(), iterations } = checkOptions('sessions.fork', forkSchema, options);
    const entries = await this.#store.load(keyOf('fork', sessionId));
    if (entries.length === 0) throw unknownSession(sessionId);
    try {
      await this.#store.append(sessionKey(forkId), 0, forkEntries(sessionId, entries, iterations));
    } catch (error) {
      if (!hasCode(error, 'conflict')) throw error;
      throw new LoopwrightError('session_exists', `sessionId: there is already a session "${printable(forkId)}"`);
    }
    return forkId;
  }

  /** Removes a session. A run that is working on it starts nothing more, and ends as `superseded`. */
  async delete(sessionId: string): Promise<void> {
    const key = keyOf('delete', sessionId);
    for (const follower of this.#home.followers) await follower.beforeDelete(sessionId);
    await this.#store.delete(key);
    this.#home.reader.forget(sessionId);
  }
}

function keyOf(method: string, sessionId: string): string {
  return sessionKey(checkOptions(`sessions.${method}: sessionId`, identifier, sessionId));
}
