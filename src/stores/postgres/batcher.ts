/** Something to write. Two items with one key never share a batch. */
export interface Item {
  readonly key: string;
  readonly body: string;
}

interface Waiting<Value> {
  readonly item: Value;
  readonly resolve: (written: boolean) => void;
  readonly reject: (error: unknown) => void;
}

const MAX_ITEMS = 100;
/** A batch is closed once it has this much text, so a large item holds up few others. */
const MAX_CHARS = 1_000_000;
const MAX_IN_FLIGHT = 2;

/** The classes of SQLSTATE in which the server has refused a statement and rolled it back, perhaps for one row. */
const REFUSED = /^(22|23|40|42|54|55|P0)/;

/** Gathers the writes of concurrent runs into one statement, and so one commit. */
export class Batcher<Value extends Item> {
  readonly #write: (items: readonly Value[]) => Promise<ReadonlySet<string>>;
  readonly #waiting = new Set<Waiting<Value>>();
  #inFlight = 0;

  /** `write` resolves to the keys of the items that it wrote. */
  constructor(write: (items: readonly Value[]) => Promise<ReadonlySet<string>>) {
    this.#write = write;
  }

  /** Resolves to whether the item was written. */
  add(item: Value): Promise<boolean> {
    return new Promise((resolve, reject) => {
      this.#waiting.add({ item, resolve, reject });
      if (this.#inFlight < MAX_IN_FLIGHT) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#inFlight++;
    while (this.#waiting.size > 0) {
      // Every run that is ready in this turn of the event loop gets to join.
      await new Promise(setImmediate);
      const batch = this.#take();
      if (batch.length > 0) await this.#send(batch);
    }
    this.#inFlight--;
  }

  #take(): Waiting<Value>[] {
    const batch = new Map<string, Waiting<Value>>();
    let chars = 0;
    for (const waiting of this.#waiting) {
      if (batch.has(waiting.item.key)) continue;
      this.#waiting.delete(waiting);
      batch.set(waiting.item.key, waiting);
      chars += waiting.item.body.length;
      if (batch.size === MAX_ITEMS || chars >= MAX_CHARS) break;
    }
    return [...batch.values()];
  }

  async #send(batch: readonly Waiting<Value>[]): Promise<void> {
    try {
      const written = await this.#write(batch.map(({ item }) => item));
      for (const { item, resolve } of batch) resolve(written.has(item.key));
    } catch (error) {
      // After any other error, such as a lost connection, the batch may have landed and must not be sent again.
      const refused = REFUSED.test(String((error as { code?: unknown } | undefined)?.code));
      if (refused && batch.length > 1) await Promise.all(batch.map((waiting) => this.#send([waiting])));
      else for (const { reject } of batch) reject(error);
    }
  }
}
