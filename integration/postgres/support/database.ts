import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { type Server, startServer } from './server.ts';

/** An empty database, which is dropped when the test ends. */
export interface Database {
  readonly url: string;
  readonly pool: pg.Pool;
  /** Another pool, as another process would have. */
  newPool(config?: pg.PoolConfig): pg.Pool;
  /** Crashes and restarts the server. The one at DATABASE_URL is not ours, so it only loses this database's connections. */
  disrupt(): Promise<void>;
}

/** Gives a test file a server: the one at DATABASE_URL, or else a throwaway. Returns a function that makes a database. */
export function usePostgres(): (settings?: string) => Promise<Database> {
  let server: Server | undefined;
  let serverUrl = process.env.DATABASE_URL ?? '';
  beforeAll(async () => {
    if (serverUrl) return;
    server = await startServer();
    serverUrl = server.url;
  });
  afterAll(() => server?.remove());

  async function administer(statement: string): Promise<void> {
    const client = new pg.Client(serverUrl);
    await client.connect();
    await client.query(statement).finally(() => client.end());
  }

  return async (settings = '') => {
    const name = `loopwright_test_${randomUUID().replaceAll('-', '')}`;
    await administer(`create database ${name} ${settings}`);
    const url = Object.assign(new URL(serverUrl), { pathname: name }).href;
    const pools: pg.Pool[] = [];
    const newPool = (config?: pg.PoolConfig): pg.Pool => {
      const pool = new pg.Pool({ connectionString: url, ...config });
      pools.push(pool);
      return pool;
    };
    onTestFinished(async () => {
      await Promise.all(pools.map((pool) => pool.on('error', () => {}).end()));
      await administer(`drop database ${name} with (force)`);
    });
    const disrupt = (): Promise<void> =>
      server?.crash() ?? administer(`select pg_terminate_backend(pid) from pg_stat_activity where datname = '${name}'`);
    return { url, pool: newPool(), newPool, disrupt };
  };
}
