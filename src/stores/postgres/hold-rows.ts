import type { HoldBackend, HoldRecord } from '../holds.js';
import { Batcher, type Item } from './batcher.js';
import { asciiJson } from './encoding.js';
import type { OptionalTable } from './optional-table.js';
import { NO_SYNC } from './table.js';

export const HOLDS_DEFINITION = `
  create table if not exists loopwright_holds (token text primary key, holder text not null, at timestamptz not null)`;

// Both statements lock their rows in one order, so that they cannot deadlock.
const WRITE = `
  with written as (
    insert into loopwright_holds (token, holder, at)
    select token, holder, now() from unnest($1::text[], $2::text[]) as held (token, holder) order by token
    on conflict (token) do update set at = excluded.at
  ) ${NO_SYNC}`;
const REMOVE = `
  with removed as (
    delete from loopwright_holds where token in (
      select token from loopwright_holds where token = any($1) order by token for update)
  ) ${NO_SYNC}`;

const READ_ALL = 'select token, holder, extract(epoch from now() - at)::float8 * 1000 as "ageMs" from loopwright_holds';
const READ = `${READ_ALL} where token = $1`;

/** A row for each hold, timed by the server's clock. Concurrent runs share statements. */
export class HoldRows implements HoldBackend {
  /** A frozen worker is taken over, wherever it runs. */
  readonly trustsLivingProcess = false;
  readonly #table: OptionalTable;
  readonly #writes = this.#batcher(WRITE, (items) => [items.map(({ key }) => key), items.map(({ body }) => body)]);
  readonly #removals = this.#batcher(REMOVE, (items) => [items.map(({ key }) => key)]);

  constructor(table: OptionalTable) {
    this.#table = table;
  }

  async add(token: string, holder: string): Promise<void> {
    await this.#writes.add({ key: token, body: asciiJson(holder) });
  }

  /** A statement of its own, so that it waits behind no batch. */
  async refresh(tokens: readonly string[], holder: string): Promise<void> {
    await this.#table.query(WRITE, [tokens, Array(tokens.length).fill(asciiJson(holder))]);
  }

  async remove(tokens: readonly string[]): Promise<void> {
    await Promise.all(tokens.map((key) => this.#removals.add({ key, body: '' })));
  }

  async read(token: string): Promise<HoldRecord | undefined> {
    return (await this.#table.queryIfAllowed<HoldRecord>(READ, [token]))?.[0];
  }

  readAll(): Promise<HoldRecord[]> {
    return this.#table.query<HoldRecord>(READ_ALL);
  }

  #batcher(statement: string, valuesOf: (items: readonly Item[]) => unknown[]): Batcher<Item> {
    return new Batcher(async (items) => {
      await this.#table.query(statement, valuesOf(items));
      return new Set(items.map(({ key }) => key));
    });
  }
}
