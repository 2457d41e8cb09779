import type { Statements } from './database.js';

const CREATE = [
  `CREATE TABLE IF NOT EXISTS loopwright_snapshots (
  id TEXT NOT NULL,
  name TEXT NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (id, name)
)`,
  // The database removes them, so that they go with their journal whichever release or tool deletes it.
  `CREATE TRIGGER IF NOT EXISTS loopwright_delete_snapshots AFTER DELETE ON loopwright_journal WHEN old.position = 0
BEGIN DELETE FROM loopwright_snapshots WHERE id = old.id; END`,
];
const EXISTS = "SELECT 1 FROM sqlite_master WHERE name = 'loopwright_snapshots'";
const HAS_JOURNAL = 'SELECT 1 FROM loopwright_journal WHERE id = ? AND position = 0';
const SAVE = `REPLACE INTO loopwright_snapshots (id, name, text) SELECT ?, ?, ? WHERE EXISTS (${HAS_JOURNAL})`;
const LOAD = 'SELECT text FROM loopwright_snapshots WHERE id = ? AND name = ?';

/** A row for each snapshot, by the journal's stored id. The first save creates the table. */
export class SnapshotRows {
  readonly #sql: Statements;
  #exists = false;

  constructor(sql: Statements) {
    this.#sql = sql;
  }

  save(key: string, name: string, text: string): void {
    for (const statement of CREATE) this.#sql.run(statement);
    this.#sql.run(SAVE, key, name, text, key);
  }

  load(key: string, name: string): string | undefined {
    this.#exists ||= this.#sql.rows(EXISTS).length > 0;
    return this.#exists ? (this.#sql.rows(LOAD, key, name)[0]?.[0] as string | undefined) : undefined;
  }
}
