import type { ChangeSource } from '../watchers.js';
import type { Statements } from './database.js';

const ROW_UP_TO =
  'SELECT rowid, position, epoch, id FROM loopwright_journal WHERE rowid <= ? ORDER BY rowid DESC LIMIT 1';
// Without `NOT INDEXED`, the planner may walk the whole primary key to get the ids in order.
const IDS_AFTER = 'SELECT DISTINCT id FROM loopwright_journal NOT INDEXED WHERE rowid > ?';

/** A row that was seen, and what tells it from a later row with the same rowid. */
interface Mark {
  readonly rowid: number;
  readonly identity: string;
}

/** Runs `work` at once, or rejects if the database is not free. */
type IfFree = <Value>(work: (sql: Statements) => Value) => Promise<Value>;

/**
 * Finds appends by rowid. A new row gets the highest rowid plus one, so deleting the newest rows frees rowids that were
 * seen before. But every new row lies above any old row that is still there. So this remembers the newest row, and
 * older ones at doubling distances, and looks above the newest of them that is left.
 */
export class NewRows implements ChangeSource {
  readonly #ifFree: IfFree;
  /** Newest first. With none, every journal counts as new. */
  #marks: readonly Mark[] = [];

  constructor(ifFree: IfFree) {
    this.#ifFree = ifFree;
    ifFree((sql) => (this.#marks = marksFrom(sql, rowUpTo(sql)))).catch(() => {});
  }

  changes(): Promise<string[]> {
    return this.#ifFree((sql) => {
      const newest = rowUpTo(sql);
      if (newest?.identity === this.#marks[0]?.identity) return [];
      // The marks come first, so that a row that lands between these reads is reported twice rather than never.
      const marks = marksFrom(sql, newest);
      const left = this.#marks.find(({ rowid, identity }) => rowUpTo(sql, rowid)?.identity === identity);
      const ids = sql.rows(IDS_AFTER, left?.rowid ?? 0).map(([id]) => JSON.parse(id as string));
      this.#marks = marks;
      return ids;
    });
  }
}

function marksFrom(sql: Statements, newest: Mark | undefined): Mark[] {
  const marks: Mark[] = [];
  for (let mark = newest, gap = 1; mark; mark = rowUpTo(sql, mark.rowid - gap), gap *= 2) marks.push(mark);
  return marks;
}

function rowUpTo(sql: Statements, rowid: number = Number.MAX_SAFE_INTEGER): Mark | undefined {
  const [row] = sql.rows(ROW_UP_TO, rowid);
  return row && { rowid: Number(row[0]), identity: row.join() };
}
