import { OptionalTable } from './optional-table.js';
import { SharedReads } from './shared-reads.js';
import { NO_SYNC, type Table } from './table.js';

// The foreign key removes them with their journal, whichever role or release deletes it. Adding it waits for the
// writes under way and holds up later ones, hence the timeout. `bytea` holds any text in a database of any encoding.
export const SNAPSHOTS_DEFINITION = `
  set local lock_timeout = '2s';
  create table if not exists loopwright_snapshots (
    key uuid not null,
    position integer not null,
    name text not null,
    utf8 bytea not null,
    primary key (key, name),
    foreign key (key, position) references loopwright_journal on delete cascade
  )`;

// The lock waits for a deletion that is under way, after which there is no row to save for.
const SAVE = `
  with saved as (
    insert into loopwright_snapshots (key, position, name, utf8)
    select key, 0, $2, $3 from loopwright_journal where key = $1 and position = 0 for key share
    on conflict (key, name) do update set utf8 = excluded.utf8
  ) ${NO_SYNC}`;
/** A larger snapshot is read on its own, so that a statement's rows stay small. */
const MAX_SHARED_BYTES = 1_000_000;
const LOAD_SMALL = `
  select read, case when octet_length(utf8) <= ${MAX_SHARED_BYTES} then encode(utf8, 'base64') end as base64
  from unnest($1::uuid[], $2::text[]) with ordinality as wanted (key, name, read), lateral (
    select utf8 from loopwright_snapshots where key = wanted.key and name = wanted.name limit 1) as found`;
const LOAD = `select encode(utf8, 'base64') as base64 from loopwright_snapshots where key = $1 and name = $2`;

interface Found {
  readonly base64: string | null;
}

/** A row for each snapshot, by the journal's key. A role that may not create or use the table has no snapshots. */
export class SnapshotRows {
  readonly #table: Table;
  readonly #reads: OptionalTable;
  /** Apart from the reads, which a role may be allowed alone. */
  readonly #writes: OptionalTable;
  readonly #small = new SharedReads<Found>(async (columns) =>
    (await this.#table.exists()) ? ((await this.#reads.queryIfAllowed(LOAD_SMALL, columns)) ?? []) : [],
  );

  constructor(table: Table) {
    this.#table = table;
    this.#reads = new OptionalTable(table);
    this.#writes = new OptionalTable(table);
  }

  async save(key: string, name: string, text: string): Promise<void> {
    await this.#writes.queryIfAllowed(SAVE, [key, name, Buffer.from(text)]);
  }

  async load(key: string, name: string): Promise<string | undefined> {
    let [row] = await this.#small.rows(key, name);
    if (row?.base64 === null) [row] = await this.#reads.query<Found>(LOAD, [key, name]);
    return row && Buffer.from(row.base64 as string, 'base64').toString();
  }
}
