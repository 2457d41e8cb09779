import { type CheckpointStore, ConflictError, checkOptions, type Entry } from '../../index.js';
import { isPost, JOURNAL_VERSION } from '../../journal/entry.js';
import { checkArguments } from '../arguments.js';
import { Holds } from '../holds.js';
import { jsonPrefixOf } from '../json-prefix.js';
import { Watchers } from '../watchers.js';
import { Batcher, type Item } from './batcher.js';
import { asciiJson, asciiStart } from './encoding.js';
import { HOLDS_DEFINITION, HoldRows } from './hold-rows.js';
import { OptionalTable } from './optional-table.js';
import { keyOf, once, type PostgresPool, poolOption, Table } from './pool.js';
import { EXPIRE_POSTS, NewPosts, POSTS_DEFINITION, type Posted, recordingPosts } from './posts.js';

const OWNER = 'PostgresCheckpointStore';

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
const APPEND_WITH_POSTS = recordingPosts(APPEND);

/** How much of an id is indexed. A whole one may be too long for that. */
const ID_START_CHARS = 200;
const ID_START = `left(id, ${ID_START_CHARS}) collate "C"`;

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
  create index if not exists loopwright_journal_id on loopwright_journal (${ID_START}) where position = 0;
  ${APPEND_FUNCTION}`;

const LOAD = `
  select position, entries from loopwright_journal
  where key = $1 and position >= (select max(position) from loopwright_journal where key = $1 and position <= $2::bigint)
  order by position`;

const PAGE = 1000;
const NEXT_PAGE = `($1::uuid is null or key > $1) order by key limit ${PAGE}`;
const LIST = `
  select key, id from loopwright_journal where position = 0 and ($2::text is null or ${ID_START} like $2) and ${NEXT_PAGE}`;
const POSTED = `
  select key, id, length, xid::text from loopwright_posts where ($2::uuid is null or key = $2) and ${NEXT_PAGE}`;

/** The least time between two removals of old rows from `loopwright_posts`. */
const EXPIRE_EVERY_MS = 3_600_000;

/** Well under the silence after which a worker's runs are taken over. */
const STALE_MS = 5000;

interface Append extends Item {
  readonly position: number;
  readonly count: number;
  readonly id: string | null;
  readonly epoch: string;
  /** The journal's id, if the entries include a post. */
  readonly postedId: string | null;
}

/**
 * Journals in the table `loopwright_journal`, which is created on first use. Any number of processes may share it.
 * The pool stays the caller's to end.
 */
export class PostgresCheckpointStore implements CheckpointStore {
  readonly #table: Table;
  readonly #posts: OptionalTable;
  readonly #holds: Holds;
  readonly #watchers = new Watchers(() => new NewPosts(this.#posts));
  readonly #batcher = new Batcher<Append>((appends) => this.#insert(appends));
  /** Resolves once the tables are made, and tells whether the database can hold any character. */
  readonly #ready: () => Promise<{ readonly isUtf8: boolean }>;
  #expiredAt = -Infinity;

  constructor(pool: PostgresPool) {
    checkOptions(`${OWNER}: pool`, poolOption, pool);
    const holds = new Table(pool, 'loopwright_holds', HOLDS_DEFINITION);
    const posts = new Table(pool, 'loopwright_posts', POSTS_DEFINITION);
    this.#table = new Table(pool, 'loopwright_journal', DEFINITION);
    this.#posts = new OptionalTable(posts);
    this.#holds = new Holds(OWNER, new HoldRows(new OptionalTable(holds)));
    this.#ready = once(async () => {
      const [row] = await this.#table.query<{ server_encoding: string }>('show server_encoding');
      // Made now, so that one call by a role that may create tables prepares the database for roles that may not.
      for (const table of [holds, posts]) await table.ready().catch(() => {});
      return { isUtf8: row?.server_encoding === 'UTF8' };
    });
  }

  async load(id: string, from: number = 0): Promise<Entry[]> {
    const rows = await this.#query<{ position: number; entries: string }>(LOAD, [journalKey({ id, from }), from]);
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
          postedId: entries.some(isPost) ? JSON.stringify(id) : null,
          body: JSON.stringify(entries),
        })
      : (await this.#length(key)) === expectedLength;
    if (!accepted) throw new ConflictError(id);
    if (first && entries.some(({ type }) => type === 'intent')) {
      await this.#confirm(id, expectedLength + entries.length, first.epoch, sentAt);
    }
  }

  async *list(prefix: string = ''): AsyncIterable<string> {
    const { isUtf8 } = await this.#ready();
    // In another encoding, a character outside ASCII may be stored as it is or as an escape.
    const start = [...jsonPrefixOf(isUtf8 ? prefix : asciiStart(prefix))].slice(0, ID_START_CHARS).join('');
    const pattern = prefix === '' ? null : `${start.replace(/[\\%_]/g, '\\$&')}%`;
    for await (const row of pages((after) => this.#query<Keyed>(LIST, [after, pattern]))) {
      const id: string = JSON.parse(row.id);
      if (id.startsWith(prefix)) yield id;
    }
  }

  async delete(id: string): Promise<void> {
    const key = journalKey({ id });
    await this.#ready();
    const deleted = await this.#posts.queryIfAllowed(
      deletion(key, `delete from loopwright_posts where key = '${key}';`),
    );
    if (!deleted) await this.#query(deletion(key));
  }

  hold(token: string): Promise<void> {
    return this.#holds.hold(token);
  }

  release(token: string): Promise<void> {
    return this.#holds.release(token);
  }

  isHeld(token: string): Promise<boolean> {
    return this.#holds.isHeld(token);
  }

  /** Reports only the appends that hold a post: a message, a decision, an outcome or a stop. */
  watch(listener: (id: string) => void): () => void {
    return this.#watchers.add(listener);
  }

  /** @internal The journals that were posted to in the last 30 days and not cleared since: all, or `only` one. */
  async *posted(only?: string): AsyncIterable<Posted> {
    const key = only === undefined ? null : journalKey({ id: only });
    const page = async (after: string | undefined): Promise<(Keyed & Posted)[]> =>
      (await this.#posts.queryIfAllowed<Keyed & Posted>(POSTED, [after, key])) ?? [];
    for await (const { id, length, xid } of pages(page)) yield { id: JSON.parse(id), length, xid };
  }

  /** @internal Clears a row that `posted` gave, unless the journal has been posted to since. Tells whether it did. */
  async clearPosted({ id, xid }: Posted): Promise<boolean> {
    const query = 'delete from loopwright_posts where key = $1 and xid = $2 returning key';
    return (await this.#posts.query(query, [journalKey({ id }), xid])).length > 0;
  }

  /** @internal Whether another store sees what this one writes. */
  async isSharedWith(other: CheckpointStore): Promise<boolean> {
    // The prefix marks one of the library's own records, which no list of sessions shows.
    const id = `$loopwright/probe/${crypto.randomUUID()}`;
    await this.append(id, 0, [{ v: JOURNAL_VERSION, epoch: id, type: 'probe' }]);
    return (await other.load(id).finally(() => this.delete(id))).length > 0;
  }

  /** A tool starts when its intent is acknowledged. If that took long, another worker may have the run by now. */
  async #confirm(id: string, length: number, epoch: string, sentAt: number): Promise<void> {
    for (let askedAt = sentAt; Date.now() - askedAt > STALE_MS; ) {
      askedAt = Date.now();
      const [ours, ...later] = await this.load(id, length - 1);
      if (ours?.epoch !== epoch || !later.every(isPost)) throw new ConflictError(id);
    }
  }

  async #query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    await this.#ready();
    return this.#table.query<Row>(text, values);
  }

  async #length(key: string): Promise<number> {
    const [row] = await this.#query<{ length: number | null }>(`select ${lengthOf('$1')} as length`, [key]);
    return row?.length ?? 0;
  }

  async #insert(appends: readonly Append[]): Promise<Set<string>> {
    const { isUtf8 } = await this.#ready();
    const encode = <Value>(value: Value): Value | string =>
      isUtf8 || typeof value !== 'string' ? value : asciiJson(value);
    const columns = (['key', 'position', 'count', 'id', 'epoch'] as const).map((name) =>
      appends.map((row) => encode(row[name])),
    );
    // JSON text has no line break. As lines, the bodies need none of the escaping that an array's elements do.
    const values = [...columns, encode(appends.map(({ body }) => body).join('\n'))];

    let rows: { key: string }[] | undefined;
    const posts = appends.filter(({ postedId }) => postedId !== null);
    if (posts.length > 0) {
      rows = await this.#posts.queryIfAllowed(APPEND_WITH_POSTS, [
        ...values,
        posts.map(({ key }) => key),
        posts.map(({ postedId }) => encode(postedId)),
        posts.map(({ position, count }) => position + count),
      ]);
      this.#expirePosts();
    }
    rows ??= await this.#table.query<{ key: string }>(APPEND, values);
    return new Set(rows.map(({ key }) => key));
  }

  #expirePosts(): void {
    if (performance.now() - this.#expiredAt < EXPIRE_EVERY_MS) return;
    this.#expiredAt = performance.now();
    this.#posts.query(EXPIRE_POSTS).catch(() => {});
  }
}

/**
 * One transaction, which takes no parameters; the key is a hash. The first statement waits for the appends under way
 * and shuts out later ones, so the rest see every row. If there was no journal, the rest must not run: they could cut
 * one that has just begun. Only a database from format 1 has `loopwright_deleted`, for the orders that it has queued.
 */
function deletion(key: string, alsoDelete: string = ''): string {
  return `
    do $$ declare is_format_1 boolean; begin
      delete from loopwright_journal where key = '${key}' and position = 0
        returning entries like '[{"v":1,%' into is_format_1;
      if not found then return; end if;
      delete from loopwright_journal where key = '${key}';
      ${alsoDelete}
      if not is_format_1 or to_regclass('loopwright_deleted') is null then return; end if;
      insert into loopwright_deleted values ('${key}', now()) on conflict (key) do update set at = now();
    end $$`;
}

/** A row about one journal. Its `id` is JSON text. */
interface Keyed {
  readonly key: string;
  readonly id: string;
}

/** Every row of a query that ends in `NEXT_PAGE`. */
async function* pages<Row extends Keyed>(page: (after: string | undefined) => Promise<Row[]>): AsyncIterable<Row> {
  let after: string | undefined;
  do {
    const rows = await page(after);
    yield* rows;
    after = rows[PAGE - 1]?.key;
  } while (after);
}

function journalKey(given: { id: string; from?: number; expectedLength?: number }): string {
  checkArguments(OWNER, given);
  return keyOf(given.id);
}
