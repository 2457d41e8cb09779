import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import { testAcrossProcesses } from '../../test/effects/across-processes.js';
import { tempDir } from '../../test/support/temp-dir.js';
import { type Server, startServer } from '../postgres/support/server.ts';
import { open as openPostgres } from './support/open-postgres.mjs';
import { open as openSqlite } from './support/open-sqlite.mjs';

describe('atMostOnce on SQLite', () =>
  testAcrossProcesses(new URL('support/open-sqlite.mjs', import.meta.url), () => {
    const place = join(tempDir(), 'db.sqlite');
    return { place, store: openSqlite(place) };
  }));

describe('atMostOnce on Postgres', () => {
  let server: Server;
  beforeAll(async () => {
    server = await startServer();
  });
  afterAll(() => server?.remove());

  testAcrossProcesses(new URL('support/open-postgres.mjs', import.meta.url), async () => {
    const pool = new pg.Pool({ connectionString: server.url });
    onTestFinished(() => pool.end());
    await pool.query('drop schema if exists loopwright cascade; drop schema public cascade; create schema public');
    return { place: server.url, store: openPostgres(server.url, pool) };
  });
});
