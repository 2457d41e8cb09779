/** What the store needs of a database. `DatabaseSync` of node:sqlite and `Database` of better-sqlite3 both fit. */
export interface SqliteDatabase {
  exec(sql: string): unknown;
  prepare(sql: string): SqliteStatement;
  /** node:sqlite's word for an open transaction. */
  readonly isTransaction?: boolean;
  /** better-sqlite3's word for it. */
  readonly inTransaction?: boolean;
}

type Parameter = string | number;

interface SqliteStatement {
  run(...parameters: Parameter[]): { readonly changes: number | bigint };
  all(...parameters: Parameter[]): unknown[];
  iterate(...parameters: Parameter[]): Iterable<unknown>;
}

export function inTransaction(db: SqliteDatabase): boolean {
  return (db.isTransaction ?? db.inTransaction) === true;
}

/** Runs SQL on the host's handle, and prepares each statement once, when it is first needed. */
export class Statements {
  readonly #db: SqliteDatabase;
  readonly #prepared = new Map<string, SqliteStatement>();

  constructor(db: SqliteDatabase) {
    this.#db = db;
  }

  /** Each row's columns in order, whether the host's handle returns objects or arrays. */
  rows(sql: string, ...parameters: Parameter[]): unknown[][] {
    return this.#statement(sql)
      .all(...parameters)
      .map((row) => Object.values(row as object));
  }

  /** The same, read only as far as they are asked for. The caller must be done with them before it awaits. */
  *eachRow(sql: string, ...parameters: Parameter[]): Iterable<unknown[]> {
    for (const row of this.#statement(sql).iterate(...parameters)) yield Object.values(row as object);
  }

  /** Returns how many rows the statement changed. */
  run(sql: string, ...parameters: Parameter[]): number {
    return Number(this.#statement(sql).run(...parameters).changes);
  }

  /** Commits all that `work` writes, or throws. */
  transaction(work: () => void): void {
    // A half-read `INSERT … RETURNING` of the host would hold back our commit. A savepoint, unlike `BEGIN`, is "busy"
    // in just that case.
    this.run('SAVEPOINT loopwright');
    try {
      work();
      this.run('COMMIT');
    } catch (error) {
      if (inTransaction(this.#db)) this.run('ROLLBACK');
      throw error;
    }
  }

  #statement(sql: string): SqliteStatement {
    let statement = this.#prepared.get(sql);
    if (!statement) {
      statement = this.#db.prepare(sql);
      this.#prepared.set(sql, statement);
    }
    return statement;
  }
}
