import type { CheckpointStore } from '../journal/store.js';
import { describeError, hasCode } from '../support/errors.js';
import { randomId } from '../support/random-id.js';
import type { Awaitable } from '../support/scope.js';
import type { RoundCondition } from './conditions.js';
import { type AgentSession, type Fact, parseRecord, RECORD_VERSION, recordsKey, storedSessions } from './records.js';
import { TriggerState, type TriggerStatus } from './state.js';

/** One session's records and their fold. Reads and writes take turns, in the order in which they were asked for. */
export class Ledger {
  readonly session: AgentSession;
  /** Marks this ledger's records, so that it knows one whose append was never acknowledged. */
  readonly writer: string = crypto.randomUUID().slice(-12);
  state: TriggerState;
  readonly #store: CheckpointStore | undefined;
  readonly #conditions: readonly RoundCondition[];
  readonly #key: string;
  readonly #beforeAppend: ((fact: Fact) => Promise<void>) | undefined;
  #lastTurn: Promise<unknown> = Promise.resolve();

  /** With no store, the fold is all that is kept. */
  constructor(
    session: AgentSession,
    store: CheckpointStore | undefined,
    conditions: readonly RoundCondition[],
    beforeAppend?: (fact: Fact) => Promise<void>,
  ) {
    this.#beforeAppend = beforeAppend;
    this.session = session;
    this.state = new TriggerState(conditions);
    this.#store = store;
    this.#conditions = conditions;
    this.#key = recordsKey(session);
  }

  /** Resolves once every read and write asked for so far is over. */
  get quiet(): Promise<unknown> {
    return this.#lastTurn;
  }

  /** Catches up with what other replicas wrote. */
  refresh(): Promise<void> {
    return this.#inTurn(() => this.#load());
  }

  /**
   * Appends what `decide` makes of the state, and resolves to whether there was anything. The state may be stale, so
   * `decide` is asked again after a lost append, and its "nothing" is believed only of a state fresh from the store.
   */
  write(decide: (state: TriggerState) => Awaitable<Fact | undefined>): Promise<boolean> {
    return this.#inTurn(async () => {
      for (let fresh = this.state.length === 0; ; fresh = true) {
        if (fresh) await this.#load();
        const fact = await decide(this.state);
        if (fact ? await this.#append(fact) : fresh) return fact !== undefined;
      }
    });
  }

  erase(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#store?.delete(this.#key);
      this.state = new TriggerState(this.#conditions);
    });
  }

  #inTurn<Value>(work: () => Promise<Value>): Promise<Value> {
    const result = this.#lastTurn.then(work);
    this.#lastTurn = result.catch(() => undefined);
    return result;
  }

  async #append(fact: Fact): Promise<boolean> {
    await this.#beforeAppend?.(fact);
    const { state } = this;
    const epoch = state.epoch || randomId();
    const record = { v: RECORD_VERSION, epoch, at: Date.now(), by: this.writer, ...fact };
    try {
      await this.#store?.append(this.#key, state.length, [record]);
    } catch (error) {
      if (hasCode(error, 'conflict')) return false;
      throw error;
    }
    state.apply(record);
    return true;
  }

  async #load(): Promise<void> {
    if (!this.#store) return;
    const { length, epoch } = this.state;
    // Reading the last known record again shows whether these are still the same records.
    const entries = await this.#store.load(this.#key, Math.max(0, length - 1));
    if (length > 0 && entries.shift()?.epoch !== epoch) {
      this.state = new TriggerState(this.#conditions);
      return this.#load();
    }
    const { state } = this;
    for (const entry of entries) state.apply(parseRecord(entry, this.session, state.length, state.epoch));
  }
}

/** The status of every session in a trigger's store. It only reads, so any process may call it at any time. */
export async function* readTriggerSessions(store: CheckpointStore): AsyncIterable<TriggerStatus> {
  for await (const session of storedSessions(store)) {
    const ledger = new Ledger(session, store, []);
    yield await ledger.refresh().then(
      () => ledger.state.status(session),
      (error: unknown) => unreadableStatus(session, error),
    );
  }
}

/** How a listing shows a session whose records cannot be read, so that it hides no other. */
export function unreadableStatus(session: AgentSession, error: unknown): TriggerStatus {
  const blank = new TriggerState([]).status(session);
  return { ...blank, phase: 'parked', reason: 'unreadable', detail: describeError(error) };
}
