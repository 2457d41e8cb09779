import type { Table } from './table.js';

const INSUFFICIENT_PRIVILEGE = '42501';
/** How long a refusal is remembered. Each new try leaves an error in the server's log. */
const REFUSAL_MS = 60_000;

/** A table that the store can do without, since its role may not be allowed to create it or to use it. */
export class OptionalTable {
  readonly #table: Table;
  #refusal: { readonly error: unknown; readonly at: number } | undefined;

  constructor(table: Table) {
    this.#table = table;
  }

  async query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    if (this.#refusal && performance.now() - this.#refusal.at < REFUSAL_MS) throw this.#refusal.error;
    try {
      return await this.#table.query<Row>(text, values);
    } catch (error) {
      if (isRefusal(error)) this.#refusal = { error, at: performance.now() };
      throw error;
    }
  }

  /** Like `query`, but gives `undefined` if the role lacks a privilege. The statement has then changed nothing. */
  queryIfAllowed<Row>(text: string, values?: unknown[]): Promise<Row[] | undefined> {
    return this.query<Row>(text, values).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      return undefined;
    });
  }
}

function isRefusal(error: unknown): boolean {
  return (error as { code?: unknown } | undefined)?.code === INSUFFICIENT_PRIVILEGE;
}
