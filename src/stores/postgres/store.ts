import * as z from 'zod';
import { type CheckpointStore, ConflictError, checkOptions, type Entry, optionKinds } from '../../index.js';
import { Batcher, type Item } from './batcher.js';
import { keyOf, type PostgresPool, poolOption, Table } from './pool.js';

/** SQL for a journal's length, which is null if there is none. `key` is an SQL expression. */
function lengthOf(key: string): string {
  return `(select position + count from loopwright_journal where key = ${key} order by position desc limit 1)`;
}

// The primary key picks one winner among racing appends. The lock on the journal's first row keeps a concurrent
// delete from leaving the new row behind. The order keeps overlapping batches from deadlocking.
const INSERT = `
  insert into loopwright_journal (key, position, count, id, epoch, entries)
  select key, position, count, id, case when position = 0 then epoch end, entries
  from unnest($1, $2, $3, $4, $5, string_to_array($6, chr(10)))
    as added (key, position, count, id, epoch, entries)
  where position = 0 or (
    position = ${lengthOf('added.key')}
    and epoch = (select epoch from loopwright_journal where key = added.key and position = 0 for key share)
  )
  order by key
  on conflict do nothing
  returning key`;

// Planning the insert costs more than running it. A function keeps its plan, as a prepared statement would, and also
// works through a connection pooler. That plan must not be one that suited the table while it was small.
const APPEND_FUNCTION = `
  create or replace function loopwright_append(uuid[], integer[], integer[], text[], text[], text) returns setof uuid
  language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
  as $$ begin return query ${INSERT}; end $$`;

const APPEND = 'select loopwright_append($1, $2, $3, $4, $5, $6) as key';

// A row is one append, so it lands whole or not at all. Values are JSON in `text`: `jsonb` would refuse NUL and lone
// surrogates, and reorder keys.
const DEFINITION = `
  create table if not exists loopwright_journal (
    key uuid not null,
    position integer not null,
    count integer not null,
    id text,
    epoch text,
    entries text not null,
    primary key (key, position)
  );
  create index if not exists loopwright_journal_first on loopwright_journal (key) where position = 0;
  create table if not exists loopwright_deleted (key uuid primary key, at timestamptz not null);
  create index if not exists loopwright_deleted_at on loopwright_deleted (at);
  ${APPEND_FUNCTION}`;

const LOAD = `
  select position, entries from loopwright_journal
  where key = $1 and position >= (select max(position) from loopwright_journal where key = $1 and position <= $2::bigint)
  order by position`;

const PAGE = 1000;
const LIST = `
  select key, id from loopwright_journal where position = 0 and ($1::uuid is null or key > $1) order by key limit ${PAGE}`;

/** Well under the silence after which a worker's runs are taken over. */
const STALE_MS = 5000;

interface Append extends Item {
  readonly position: number;
  readonly count: number;
  readonly id: string | null;
  readonly epoch: string;
}

/**
 * Journals in the table `loopwright_journal`, which is created on first use. Any number of processes may share it.
 * The pool stays the caller's to end.
 */
export class PostgresCheckpointStore implements CheckpointStore {
  readonly #table: Table;
  readonly #batcher = new Batcher<Append>((appends) => this.#insert(appends));

  constructor(pool: PostgresPool) {
    checkOptions('PostgresCheckpointStore: pool', poolOption, pool);
    this.#table = new Table(pool, 'loopwright_journal', DEFINITION);
  }

  async load(id: string, from: number = 0): Promise<Entry[]> {
    const rows = await this.#table.query<{ position: number; entries: string }>(LOAD, [journalKey({ id, from }), from]);
    return rows.flatMap(({ position, entries }) =>
      (JSON.parse(entries) as Entry[]).slice(Math.max(0, from - position)),
    );
  }

  async append(id: string, expectedLength: number, entries: readonly Entry[]): Promise<void> {
    const key = journalKey({ id, expectedLength });
    const [first] = entries;
    const sentAt = Date.now();
    const accepted = first
      ? await this.#batcher.add({
          key,
          position: expectedLength,
          count: entries.length,
          id: expectedLength === 0 ? JSON.stringify(id) : null,
          epoch: JSON.stringify(first.epoch),
          body: JSON.stringify(entries),
        })
      : (await this.#length(key)) === expectedLength;
    if (!accepted) throw new ConflictError(id);
    if (entries.some(({ type }) => type === 'intent')) await this.#confirm(id, expectedLength + entries.length, sentAt);
  }

  async *list(): AsyncIterable<string> {
    let after: string | undefined;
    do {
      const rows = await this.#table.query<{ key: string; id: string }>(LIST, [after]);
      for (const { id } of rows) yield JSON.parse(id);
      after = rows[PAGE - 1]?.key;
    } while (after);
  }

  async delete(id: string): Promise<void> {
    // One transaction, which takes no parameters; the key is a hash. The first statement waits for the appends under
    // way and shuts out later ones, so the second sees every row. If there was no journal, the second must not run:
    // it could cut one that has just begun.
    const key = journalKey({ id });
    await this.#table.query(`
      do $$ begin
        delete from loopwright_journal where key = '${key}' and position = 0;
        if not found then return; end if;
        delete from loopwright_journal where key = '${key}';
        insert into loopwright_deleted values ('${key}', now()) on conflict (key) do update set at = now();
        delete from loopwright_deleted where key in (
          select key from loopwright_deleted where at < now() - interval '30 days' for update skip locked);
      end $$`);
  }

  /** @internal Whether a journal has been deleted since `time`, by the server's clock. Remembered for 30 days. */
  async deletedSince(id: string, time: Date): Promise<boolean> {
    const query = 'select from loopwright_deleted where key = $1 and at > $2';
    return (await this.#table.query(query, [journalKey({ id }), time])).length > 0;
  }

  /** @internal Whether another store sees what this one writes. */
  async isSharedWith(other: CheckpointStore): Promise<boolean> {
    // The prefix marks one of the library's own records, which no list of sessions shows.
    const id = `$loopwright/probe/${crypto.randomUUID()}`;
    await this.append(id, 0, [{ v: 1, epoch: id, type: 'probe' }]);
    return (await other.load(id).finally(() => this.delete(id))).length > 0;
  }

  /** A tool starts when its intent is acknowledged. If that took long, another worker may have the run by now. */
  async #confirm(id: string, length: number, sentAt: number): Promise<void> {
    for (let askedAt = sentAt; Date.now() - askedAt > STALE_MS; ) {
      askedAt = Date.now();
      if ((await this.#length(keyOf(id))) !== length) throw new ConflictError(id);
    }
  }

  async #length(key: string): Promise<number> {
    const [row] = await this.#table.query<{ length: number | null }>(`select ${lengthOf('$1')} as length`, [key]);
    return row?.length ?? 0;
  }

  async #insert(appends: readonly Append[]): Promise<Set<string>> {
    const columns = (['key', 'position', 'count', 'id', 'epoch'] as const).map((name) =>
      appends.map((row) => row[name]),
    );
    // JSON text has no line break. As lines, the bodies need none of the escaping that an array's elements do.
    const bodies = appends.map(({ body }) => body).join('\n');
    const rows = await this.#table.query<{ key: string }>(APPEND, [...columns, bodies]);
    return new Set(rows.map(({ key }) => key));
  }
}

const position = z.int().min(0).optional();
const argumentsSchema = z.object({ id: optionKinds.identifier, from: position, expectedLength: position });

function journalKey(given: { id: string; from?: number; expectedLength?: number }): string {
  return keyOf(checkOptions('PostgresCheckpointStore', argumentsSchema, given).id);
}
