/** A read can be a page of some megabytes, and a statement's rows are all in memory at once. */
const MAX_READS = 32;

interface Read<Row> {
  readonly values: readonly unknown[];
  readonly resolve: (rows: Row[]) => void;
  readonly reject: (error: unknown) => void;
}

/** Gathers the reads that are asked for at the same moment into one statement. No read waits for an earlier statement. */
export class SharedReads<Row> {
  readonly #query: (columns: unknown[][]) => Promise<(Row & { readonly read: unknown })[]>;
  readonly #waiting: Read<Row>[] = [];

  /** `query` gets an array for each parameter. A row's `read` is the place in those arrays that it answers, from 1. */
  constructor(query: (columns: unknown[][]) => Promise<(Row & { readonly read: unknown })[]>) {
    this.#query = query;
  }

  rows(...values: unknown[]): Promise<Row[]> {
    return new Promise((resolve, reject) => {
      if (this.#waiting.push({ values, resolve, reject }) > 1) return;
      process.nextTick(() => {
        while (this.#waiting.length > 0) void this.#send(this.#waiting.splice(0, MAX_READS));
      });
    });
  }

  async #send(reads: readonly Read<Row>[]): Promise<void> {
    try {
      const columns = reads[0]?.values.map((_, column) => reads.map(({ values }) => values[column])) ?? [];
      const rows = reads.map((): Row[] => []);
      for (const row of await this.#query(columns)) rows[Number(row.read) - 1]?.push(row);
      for (const [index, { resolve }] of reads.entries()) resolve(rows[index] as Row[]);
    } catch (error) {
      for (const { reject } of reads) reject(error);
    }
  }
}
