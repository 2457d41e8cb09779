import type { HoldBackend, HoldRecord } from '../holds.js';
import type { Statements } from './database.js';

const CREATE = `CREATE TABLE IF NOT EXISTS loopwright_holds (
  token TEXT PRIMARY KEY,
  holder TEXT NOT NULL,
  at INTEGER NOT NULL
) WITHOUT ROWID`;
const EXISTS = "SELECT 1 FROM sqlite_master WHERE name = 'loopwright_holds'";
const ADD = 'REPLACE INTO loopwright_holds (holder, at, token) VALUES (?, ?, ?)';
const REFRESH = 'REPLACE INTO loopwright_holds (holder, at, token) SELECT ?, ?, value FROM json_each(?)';
const REMOVE = 'DELETE FROM loopwright_holds WHERE token = ?';
const READ_ALL = 'SELECT token, holder, at FROM loopwright_holds';
const READ = `${READ_ALL} WHERE token = ?`;

/** Runs `work` once the database is free. */
type WhenFree = <Value>(work: (sql: Statements) => Value) => Promise<Value>;

/** A row for each hold. The first hold creates the table, so that a database can be read without being changed. */
export class HoldRows implements HoldBackend {
  readonly trustsLivingProcess = true;
  readonly #whenFree: WhenFree;
  readonly #commit: WhenFree;
  #exists = false;

  constructor(whenFree: WhenFree, commit: WhenFree) {
    this.#commit = commit;
    this.#whenFree = whenFree;
  }

  add(token: string, holder: string): Promise<void> {
    return this.#write(ADD, holder, token);
  }

  refresh(tokens: readonly string[], holder: string): Promise<void> {
    return this.#write(REFRESH, holder, JSON.stringify(tokens));
  }

  async remove(tokens: readonly string[]): Promise<void> {
    await this.#commit((sql) => tokens.map((token) => sql.run(REMOVE, token)));
  }

  async read(token: string): Promise<HoldRecord | undefined> {
    return (await this.#records(READ, token))[0];
  }

  readAll(): Promise<HoldRecord[]> {
    return this.#records(READ_ALL);
  }

  #write(statement: string, holder: string, tokens: string): Promise<void> {
    return this.#commit((sql) => {
      sql.run(CREATE);
      sql.run(statement, holder, Date.now(), tokens);
    });
  }

  #records(query: string, ...parameters: string[]): Promise<HoldRecord[]> {
    return this.#whenFree((sql) => {
      this.#exists ||= sql.rows(EXISTS).length > 0;
      return (this.#exists ? sql.rows(query, ...parameters) : []).map(([token, holder, at]) => ({
        token: String(token),
        holder: String(holder),
        ageMs: Date.now() - Number(at),
      }));
    });
  }
}
