import { newerFormat } from '../../support/errors.js';
import { jsonPrefixOf } from '../json-prefix.js';
import { fillFromRows, type Page } from '../pages.js';
import { type SqliteDatabase, Statements } from './database.js';
import { SnapshotRows } from './snapshot-rows.js';

export type { SqliteDatabase };

/** The entries of one append. */
interface Row {
  readonly count: number;
  readonly epoch: string;
  readonly json: string;
}

const TABLES_VERSION = 1;
const IDS_A_PAGE = 1000;

const FORMAT_TABLE = 'CREATE TABLE IF NOT EXISTS loopwright_format (version INTEGER PRIMARY KEY)';
const JOURNAL_TABLE = `CREATE TABLE IF NOT EXISTS loopwright_journal (
  id TEXT NOT NULL,
  position INTEGER NOT NULL,
  count INTEGER NOT NULL,
  epoch TEXT NOT NULL,
  entries TEXT NOT NULL,
  PRIMARY KEY (id, position)
)`;

const LAST_ROW = 'FROM loopwright_journal WHERE id = ? ORDER BY position DESC LIMIT 1';
const QUERIES = {
  load: `SELECT position, entries FROM loopwright_journal WHERE id = ? AND position >=
    coalesce((SELECT max(position) FROM loopwright_journal WHERE id = ? AND position <= ?), 0) ORDER BY position`,
  length: `SELECT position + count ${LAST_ROW}`,
  // The comparison and the write are one statement, and so one transaction. A mismatch makes the position NULL, and
  // the row is ignored. `INSERT … SELECT … WHERE` would say the same, at the cost of a temporary table.
  append: `INSERT OR IGNORE INTO loopwright_journal (id, position, count, epoch, entries) VALUES (?,
    CASE WHEN coalesce((SELECT position + count = ? AND epoch = ? ${LAST_ROW}), ? = 0) THEN ? END, ?, ?, ?)`,
  // One seek a journal, where `SELECT DISTINCT` would visit every row. It ends at the first id past the prefix.
  ids: `WITH RECURSIVE found (id) AS (SELECT min(id) FROM loopwright_journal WHERE id >= ? UNION ALL
    SELECT (SELECT min(id) FROM loopwright_journal WHERE id > found.id) FROM found WHERE instr(id, ?) = 1 LIMIT ${IDS_A_PAGE})
    SELECT id FROM found WHERE id IS NOT NULL`,
  delete: 'DELETE FROM loopwright_journal WHERE id = ?',
};

/** Ids and epochs are stored as JSON text, because a driver may cut a string at a NUL or replace a lone surrogate. */
const quote: (text: string) => string = JSON.stringify;

/** The store's tables, a row for each append. A method that finds the database busy changes nothing, and can be retried. */
export class Tables {
  readonly sql: Statements;
  readonly #snapshots: SnapshotRows;

  constructor(db: SqliteDatabase) {
    this.sql = new Statements(db);
    this.#snapshots = new SnapshotRows(this.sql);
    db.exec(FORMAT_TABLE);
    const version = Number(this.sql.rows('SELECT max(version) FROM loopwright_format')[0]?.[0]);
    if (version > TABLES_VERSION) throw newerFormat('The table loopwright_journal', version, TABLES_VERSION);
    db.exec(JOURNAL_TABLE);
    if (version !== TABLES_VERSION) db.exec(`INSERT OR IGNORE INTO loopwright_format VALUES (${TABLES_VERSION})`);
  }

  fill(page: Page, id: string): void {
    const key = quote(id);
    fillFromRows(page, id, this.sql.eachRow(QUERIES.load, key, key, page.from));
  }

  length(id: string): number {
    return Number(this.sql.rows(QUERIES.length, quote(id))[0]?.[0] ?? 0);
  }

  /** Compares and appends. Returns false if the journal is not as expected. */
  append(id: string, position: number, { count, epoch, json }: Row): boolean {
    const [key, tag] = [quote(id), quote(epoch)];
    return this.sql.run(QUERIES.append, key, position, tag, key, position, position, count, tag, json) > 0;
  }

  /** Some of the ids with a prefix. `next` is given if there may be more, and is passed back to get them. */
  ids(prefix: string, from: string = jsonPrefixOf(prefix)): { ids: string[]; next: string | undefined } {
    const keys = this.sql.rows(QUERIES.ids, from, jsonPrefixOf(prefix)).map(([key]) => key as string);
    const next = keys.length === IDS_A_PAGE ? keys.pop() : undefined;
    return { ids: keys.map((key): string => JSON.parse(key)).filter((id) => id.startsWith(prefix)), next };
  }

  delete(id: string): void {
    this.sql.run(QUERIES.delete, quote(id));
  }

  saveSnapshot(id: string, name: string, text: string): void {
    this.#snapshots.save(quote(id), name, text);
  }

  loadSnapshot(id: string, name: string): string | undefined {
    return this.#snapshots.load(quote(id), name);
  }
}
