import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished } from 'vitest';
import { freePort, NOBODY } from './server.ts';

/** Puts pgbouncer, in transaction mode, before a database until the test ends. Resolves to a pool that goes through it. */
export async function poolThroughPgbouncer(url: string): Promise<pg.Pool> {
  const { host, port, user, password, database } = new pg.Client(url);
  const home = mkdtempSync(join(tmpdir(), 'loopwright-pgbouncer-'));
  chmodSync(home, 0o755);
  const listenPort = await freePort();
  const settings = [
    '[databases]',
    `${database} = host=${host} port=${port} user=${user} password=${password}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${listenPort}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    'default_pool_size = 4',
    // Consecutive transactions of a client then go to different connections.
    'server_round_robin = 1',
  ];
  writeFileSync(join(home, 'pgbouncer.ini'), settings.join('\n'));
  const child = spawn('pgbouncer', ['pgbouncer.ini'], {
    cwd: home,
    env: { PATH: `${process.env.PATH}${delimiter}/usr/sbin` },
    stdio: 'ignore',
    // It refuses to run as root.
    ...(process.getuid?.() === 0 && { uid: NOBODY, gid: NOBODY }),
  });
  await once(child, 'spawn');
  const pool = new pg.Pool({ host: '127.0.0.1', port: listenPort, user, database });
  onTestFinished(async () => {
    await pool.on('error', () => {}).end();
    child.kill('SIGKILL');
    rmSync(home, { recursive: true });
  });
  await expect.poll(() => pool.query('select')).toBeDefined();
  return pool;
}
