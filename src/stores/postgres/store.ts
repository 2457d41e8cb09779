import { type CheckpointStore, ConflictError, type Entry } from '../../index.js';
import { isPost, JOURNAL_VERSION } from '../../journal/entry.js';
import { checkOptions } from '../../support/options.js';
import { type Arguments, checkArguments, checkSnapshot } from '../arguments.js';
import { Holds } from '../holds.js';
import { jsonPrefixOf } from '../json-prefix.js';
import { fillFromRows, loadPages } from '../pages.js';
import { Watchers } from '../watchers.js';
import { Batcher, type Item } from './batcher.js';
import { asciiJson, asciiStart } from './encoding.js';
import { HOLDS_DEFINITION, HoldRows } from './hold-rows.js';
import {
  APPEND,
  APPEND_WITH_POSTS,
  DEFINITION,
  deletion,
  ID_START_CHARS,
  type Keyed,
  LIST,
  LOAD,
  LOAD_ESCAPED,
  lengthOf,
  POSTED,
  pages,
} from './journal-sql.js';
import { OptionalTable } from './optional-table.js';
import { keyOf, once, type PostgresPool, poolOption, Table } from './pool.js';
import { EXPIRE_POSTS, NewPosts, POSTS_DEFINITION, type Posted } from './posts.js';
import { SharedReads } from './shared-reads.js';
import { SNAPSHOTS_DEFINITION, SnapshotRows } from './snapshot-rows.js';

const OWNER = 'PostgresCheckpointStore';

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
  readonly #snapshots: SnapshotRows;
  readonly #watchers = new Watchers(() => new NewPosts(this.#posts));
  readonly #batcher = new Batcher<Append>((appends) => this.#insert(appends));
  readonly #pages = new SharedReads<object>(async (columns) =>
    this.#table.query((await this.#ready()).isUtf8 ? LOAD : LOAD_ESCAPED, columns),
  );
  /** Resolves once the tables are made, and tells whether the database can hold any character. */
  readonly #ready: () => Promise<{ readonly isUtf8: boolean }>;
  #expiredAt = -Infinity;

  constructor(pool: PostgresPool) {
    checkOptions(`${OWNER}: pool`, poolOption, pool);
    const holds = new Table(pool, 'loopwright_holds', HOLDS_DEFINITION);
    const posts = new Table(pool, 'loopwright_posts', POSTS_DEFINITION);
    const snapshots = new Table(pool, 'loopwright_snapshots', SNAPSHOTS_DEFINITION);
    this.#snapshots = new SnapshotRows(snapshots);
    this.#table = new Table(pool, 'loopwright_journal', DEFINITION);
    this.#posts = new OptionalTable(posts);
    this.#holds = new Holds(OWNER, new HoldRows(new OptionalTable(holds)));
    this.#ready = once(async () => {
      const [row] = await this.#table.query<{ server_encoding: string }>('show server_encoding');
      // Made now, so that one call by a role that may create tables prepares the database for roles that may not.
      for (const table of [holds, posts, snapshots]) await table.ready().catch(() => {});
      return { isUtf8: row?.server_encoding === 'UTF8' };
    });
  }

  async load(id: string, from: number = 0, maxBytes: number = Infinity): Promise<Entry[]> {
    const key = journalKey({ id, from, maxBytes });
    return loadPages(from, maxBytes, async (page) => {
      const rows = await this.#pages.rows(key, page.from, page.maxBytes);
      fillFromRows(page, id, rows.map(Object.values));
    });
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

  async saveSnapshot(id: string, name: string, text: string): Promise<void> {
    checkSnapshot(OWNER, id, name, text);
    await this.#ready();
    await this.#snapshots.save(keyOf(id), name, text);
  }

  async loadSnapshot(id: string, name: string): Promise<string | undefined> {
    checkSnapshot(OWNER, id, name, '');
    return this.#snapshots.load(keyOf(id), name);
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

function journalKey(given: Arguments): string {
  checkArguments(OWNER, given);
  return keyOf(given.id);
}
