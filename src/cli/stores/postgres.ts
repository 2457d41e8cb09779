import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { PostgresCheckpointStore, type PostgresPool } from '../../adapters/postgres/index.js';
import { describeError } from '../../support/errors.js';
import { CommandError, usageError } from '../command.js';
import type { Connection } from '../open-store.js';

type Pool = PostgresPool & { end(): Promise<void> };

const CONNECT_TIMEOUT_MS = 10_000;

export async function openPostgres(url: string, create: boolean): Promise<Connection> {
  const name = withoutPassword(url);
  const pool = new (loadPg().Pool)({ connectionString: url, connectionTimeoutMillis: CONNECT_TIMEOUT_MS });
  try {
    const store = new PostgresCheckpointStore(pool);
    // Asked here, because the store's first call would create the table.
    const { rows } = await pool.query(
      `select to_regclass('loopwright_journal') as found, current_setting('search_path') as path`,
    );
    const [{ found, path }] = rows as [{ found: string | null; path: string }];
    if (!found && !create) throw new Error(`it holds no loopwright journals in the search path ${path}`);
    return { store, name, close: () => pool.end() };
  } catch (error) {
    await pool.end();
    // A host with several addresses fails with one error for each, and no message of its own.
    const cause = error instanceof AggregateError ? error.errors[0] : error;
    throw new CommandError(`Cannot open ${name}: ${describeError(cause)}`);
  }
}

function withoutPassword(given: string): string {
  // A socket's URL may have a user and no host, which `pg` accepts and `URL` does not.
  const NO_HOST = 'no-host.invalid';
  const url = URL.parse(given.replace(/^([^/]*\/\/[^/]*@)\//, `$1${NO_HOST}/`));
  // A password with a bare `/`, `?` or `#` ends up in another part of the URL, and so does the `@` after it.
  if (!url || url.hash || url.pathname.includes('@') || /^[^=]*@|@.*\//.test(url.search)) {
    throw usageError('--store is not a valid Postgres URL. In a password, write / ? # @ as %2F %3F %23 %40');
  }
  url.password = '';
  for (const key of [...url.searchParams.keys()]) if (/password/i.test(key)) url.searchParams.delete(key);
  return url.href.replace(NO_HOST, '');
}

function loadPg(): { Pool: new (options: object) => Pool } {
  try {
    const require = createRequire(import.meta.url);
    // The command may be installed globally, and `pg` in the project.
    return require(require.resolve('pg', { paths: [fileURLToPath(import.meta.url), process.cwd()] }));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    throw new CommandError('A Postgres store needs the package pg. Install it: npm install pg');
  }
}
