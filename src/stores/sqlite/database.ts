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

  /** Commits one statement, and returns how many rows it changed. */
  write(sql: string, ...parameters: Parameter[]): number {
    // A half-read `INSERT … RETURNING` of the host would hold back our commit. A savepoint is "busy" in just that case.
    this.#statement('SAVEPOINT loopwright').run();
    this.#statement('RELEASE loopwright').run();
    return Number(this.#statement(sql).run(...parameters).changes);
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
