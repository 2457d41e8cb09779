import * as z from 'zod/mini';
import type { Ending } from '../journal/ending.js';
import type { JournalEntry } from '../journal/entry.js';
import { forkEntries } from '../journal/fork.js';
import { sessionIdOf, sessionKey } from '../journal/keys.js';
import { readPages } from '../journal/pages.js';
import { fold, SessionState } from '../journal/session-state.js';
import { type CheckpointStore, type Entry, storeOption } from '../journal/store.js';
import type { Message } from '../model/message.js';
import type { Usage } from '../model/usage.js';
import type { Iteration } from '../stop/views.js';
import { hasCode, LoopwrightError } from '../support/errors.js';
import { inBatches } from '../support/in-batches.js';
import { abortSignal, amount, callback, checkOptions, identifier, time } from '../support/options.js';
import { randomId } from '../support/random-id.js';
import { printable } from '../support/text.js';
import { type Resolution, readResolution } from '../tool/wait.js';
import { dueWork } from './due.js';
import { Journals } from './journals.js';
import { type RunInput, readInput } from './message.js';
import {
  type Decision,
  decisionSchema,
  postDecision,
  postMessage,
  postOutcome,
  postStop,
  refuseChild,
  unknownSession,
} from './posting.js';
import { pruneSessions } from './prune.js';
import { deleteSession } from './removal.js';
import { readLiveness, type SessionStatus, statusOf } from './status.js';
import { readEntries, watchEntries } from './watch.js';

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

/** Options of `sessions.send`. */
export interface SendOptions {
  /** The transport's id for this message. A known one adds nothing. Default: a random one. */
  readonly messageId?: string | undefined;
  /** It does not run before this time: a `Date`, or milliseconds since 1970. */
  readonly at?: Date | number | undefined;
  /** No person is writing now, so it waits behind a pause and permits no repeat. Default: whether `at` is given. */
  readonly unattended?: boolean | undefined;
}

/** Options of `sessions.watch`. */
export interface WatchOptions {
  /** The position of the first entry. Default 0. */
  readonly from?: number | undefined;
  /** Ends the iteration. */
  readonly signal?: AbortSignal | undefined;
}

/** Options of `sessions.statuses`. */
export interface StatusesOptions {
  /** Hears of a session that cannot be read, which is then passed over. Without it, the iteration throws. */
  readonly onError?: ((error: unknown, sessionId: string) => void) | undefined;
}

/** Options of `sessions.prune`. */
export interface PruneOptions {
  /** Only a session that has not changed for this long is removed. */
  readonly olderThanMs: number;
  /** Removes nothing, and tells what would be removed. */
  readonly dryRun?: boolean | undefined;
}

const position = z.optional(z.int().check(z.minimum(0)));
const forkSchema = z.strictObject({ sessionId: z.optional(identifier), iterations: position });
const stopSchema = z.strictObject({ messageId: z.optional(identifier) });
const sendSchema = z.extend(stopSchema, { at: z.optional(time), unattended: z.optional(z.boolean()) });
const watchSchema = z.strictObject({ from: position, signal: z.optional(abortSignal) });
const entriesSchema = z.strictObject({ from: position });
const statusesSchema = z.strictObject({ onError: z.optional(callback) });
const pruneSchema = z.strictObject({ olderThanMs: amount, dryRun: z.optional(z.boolean()) });

/** Checks and folds a journal's entries, wherever they came from. Throws if they are damaged or of a newer format. */
export function readJournal(entries: readonly Entry[], sessionId: string = ''): Session {
  return toSession(fold(sessionId, entries), entries);
}

function toSession(state: SessionState, entries: readonly Entry[]): Session {
  const { sessionId } = state;
  const { ending, usage, messageId, finished: iterations = [] } = state.run;
  const messages = state.sendableHistory();
  return { sessionId, ending, messageId, messages, iterations, usage, entries: entries as JournalEntry[] };
}

/** The sessions in a store, for any process to look at and post to. It needs no model and no tools. */
export function openSessions(store: CheckpointStore): Sessions {
  checkOptions('openSessions: store', storeOption, store);
  return new Sessions(new Journals(store), undefined);
}

/**
 * The sessions in a store. `decide`, `resolve`, `send` and `stop` are posts: each resolves once it is stored, and runs
 * nothing. A live run, a runner or `loop.resume` acts on it.
 */
export class Sessions {
  readonly #journals: Journals;
  readonly #store: CheckpointStore;
  readonly #agentName: string | undefined;

  /** @internal */
  constructor(journals: Journals, agentName: string | undefined) {
    this.#journals = journals;
    this.#store = journals.store;
    this.#agentName = agentName;
  }

  /** The id of every session, in no particular order. Subagents' sessions belong to their parents, and are left out. */
  async *list(): AsyncIterable<string> {
    for await (const key of this.#store.list()) {
      const sessionId = sessionIdOf(key);
      if (sessionId !== undefined) yield sessionId;
    }
  }

  /** The sessions that `resume` should be called on: those with something due and no live run, and unreadable ones. */
  async *unfinished(): AsyncIterable<string> {
    const isDue = (sessionId: string): Promise<boolean> =>
      readLiveness(this.#journals, sessionId).then(
        ({ tree, alive }) => !alive && dueWork(tree) !== undefined,
        () => true,
      );
    for await (const [sessionId, due] of inBatches(this.list(), isDue))
      if (due && !this.#journals.turns.isBusy(sessionId)) yield sessionId;
  }

  /** The status of every session, in no particular order. */
  async *statuses(options: StatusesOptions = {}): AsyncIterable<SessionStatus> {
    checkOptions('sessions.statuses', statusesSchema, options);
    const { onError = (error) => Promise.reject(error) } = options;
    const read = (sessionId: string): Promise<unknown> =>
      this.#status(sessionId).catch(async (error: unknown) => void (await onError(error, sessionId)));
    for await (const [, status] of inBatches(this.list(), read)) if (status) yield status as SessionStatus;
  }

  /** A session's history and all its entries, or `undefined` for an unknown id. For a long one, use `entries`. */
  async read(sessionId: string): Promise<Session | undefined> {
    const state = new SessionState(checkId('read', sessionId));
    const pages: Entry[][] = [];
    for await (const page of readPages(this.#store, sessionKey(sessionId))) {
      state.replay(page);
      pages.push(page);
    }
    return state.length > 0 ? toSession(state, pages.flat()) : undefined;
  }

  /** A session's entries, from position `from` to its end. It holds a page at a time, however long the journal is. */
  entries(sessionId: string, options: { readonly from?: number | undefined } = {}): AsyncIterable<JournalEntry> {
    const { from = 0 } = checkOptions('sessions.entries', entriesSchema, options);
    return readEntries(this.#store, checkId('entries', sessionId), from);
  }

  /** Where a session stands, or `undefined` for an unknown id. */
  async status(sessionId: string): Promise<SessionStatus | undefined> {
    return this.#status(checkId('status', sessionId));
  }

  /**
   * Approves or denies a call. Rejects with the code `not_pending` unless the call waits for that. The first answer
   * wins. Take `callId` from `pending`. An edited input is checked against the schema, and replaces the model's in the
   * history.
   */
  async decide(sessionId: string, callId: string, decision: Decision): Promise<void> {
    checkOptions('sessions.decide: callId', identifier, callId);
    checkOptions('sessions.decide: decision', decisionSchema, decision);
    await postDecision(this.#journals, checkId('decide', sessionId), callId, decision);
  }

  /**
   * Gives the result of a call that waits, or whose outcome is unknown. Rejects as `not_pending` for any other. The
   * model hears of it before its next reply.
   */
  async resolve(sessionId: string, callId: string, resolution: Resolution): Promise<void> {
    checkOptions('sessions.resolve: callId', identifier, callId);
    const outcome = readResolution('sessions.resolve', resolution);
    await postOutcome(this.#journals, checkId('resolve', sessionId), callId, outcome);
  }

  /**
   * Steers a live run, or else queues the message for a run of its own. It begins the session if need be. A person's
   * message denies the pending approvals. After a rejection, send it again with the same `messageId`. That does not
   * rerun a run that failed: use `resume` with `retryFailed`.
   */
  async send(sessionId: string, input: RunInput, options: SendOptions = {}): Promise<{ messageId: string }> {
    const owner = 'sessions.send';
    const { messageId = randomId(), at, unattended = at !== undefined } = checkOptions(owner, sendSchema, options);
    const message = {
      messageId,
      content: readInput(owner, input),
      notBefore: at,
      unattended: unattended || undefined,
      route: this.#agentName === undefined ? undefined : { name: this.#agentName },
    };
    await postMessage(this.#journals, owner, checkId('send', sessionId), message, true);
    return { messageId };
  }

  /**
   * Ends the run that is under way, paused or next in turn, as `user_interrupted`. With `messageId`, it ends that
   * message's run and no other. Resolves to whether there was anything to stop. A live run stops within a second.
   */
  async stop(sessionId: string, options: { readonly messageId?: string | undefined } = {}): Promise<boolean> {
    const { messageId } = checkOptions('sessions.stop', stopSchema, options);
    return postStop(this.#journals, checkId('stop', sessionId), messageId);
  }

  /** A session's entries, and then each new one as it is stored, until `signal` aborts or the session is deleted. */
  watch(sessionId: string, options: WatchOptions = {}): AsyncIterable<JournalEntry> {
    const { from = 0 } = checkOptions('sessions.watch', watchSchema, options);
    return watchEntries(this.#store, checkId('watch', sessionId), from, options.signal);
  }

  /**
   * Copies a session, and returns the copy's id. Continue it with `resume` or `run`; it has idempotency keys of its
   * own. It holds the whole journal in memory.
   */
  async fork(sessionId: string, options: ForkOptions = {}): Promise<string> {
    const { sessionId: forkId = randomId(), iterations } = checkOptions('sessions.fork', forkSchema, options);
    refuseChild('sessions.fork', forkId);
    const entries = await this.#store.load(sessionKey(checkId('fork', sessionId)));
    if (entries.length === 0) throw unknownSession(sessionId);
    try {
      await this.#store.append(sessionKey(forkId), 0, forkEntries(sessionId, entries, iterations));
    } catch (error) {
      if (!hasCode(error, 'conflict')) throw error;
      throw new LoopwrightError('session_exists', `sessionId: there is already a session "${printable(forkId)}"`);
    }
    return forkId;
  }

  /**
   * Removes a session, its subagents' sessions and a trigger's records of it. A run that is working on it starts
   * nothing more, and ends as `superseded`.
   */
  async delete(sessionId: string): Promise<void> {
    refuseChild('sessions.delete', checkId('delete', sessionId));
    await deleteSession(this.#journals, sessionId);
  }

  /**
   * Deletes the sessions that are over and have not changed for a time, and resolves to their ids. It leaves every one
   * that runs, has crashed, waits for anything, has a call of unknown outcome, or has more rounds to come.
   *
   * It also leaves one that is unreadable, or whose trigger is paused or keeps its records in another store. A message
   * that arrives meanwhile saves the session or begins a new one. A pruned session forgets its message ids, so choose
   * an age past which nothing is delivered again.
   */
  async prune(options: PruneOptions): Promise<string[]> {
    const { olderThanMs, dryRun } = checkOptions('sessions.prune', pruneSchema, options);
    return pruneSessions(this.#journals, Date.now() - olderThanMs, dryRun === true);
  }

  async #status(sessionId: string): Promise<SessionStatus | undefined> {
    const { tree, alive = false } = await readLiveness(this.#journals, sessionId);
    return tree.state.length > 0 ? statusOf(tree, alive) : undefined;
  }
}

function checkId(method: string, sessionId: string): string {
  return checkOptions(`sessions.${method}: sessionId`, identifier, sessionId);
}
