import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

/** A Postgres server of our own, on loopback, in a temporary folder. */
export interface Server {
  readonly url: string;
  /** The id of the server's first process. */
  pid(): number;
  /** Ends the server without a clean shutdown, and starts it again. */
  crash(): Promise<void>;
  /** Ends the server and deletes its data. */
  remove(): Promise<void>;
}

const DEBIAN = '/usr/lib/postgresql';
export const NOBODY = 65534;

function programFolder(): string {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [...(process.env.PATH ?? '').split(delimiter), ...versions.map((name) => join(DEBIAN, name, 'bin'))];
  const found = folders.find((folder) => existsSync(join(folder, 'initdb')));
  if (!found) throw new Error('There is no initdb on the PATH. Install the PostgreSQL server, or set DATABASE_URL');
  return found;
}

export async function freePort(): Promise<number> {
  const probe = createServer();
  await new Promise<void>((resolve) => probe.listen(0, '127.0.0.1', resolve));
  const { port } = probe.address() as AddressInfo;
  await new Promise((resolve) => probe.close(resolve));
  return port;
}

export async function startServer(): Promise<Server> {
  const programs = programFolder();
  const home = mkdtempSync(join(tmpdir(), 'loopwright-postgres-'));
  const data = join(home, 'data');
  const password = randomUUID();
  writeFileSync(join(home, 'password'), password);

  // Postgres refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) for (const path of [home, join(home, 'password')]) chownSync(path, user.uid, user.gid);
  const run = (program: string, ...args: string[]): Promise<unknown> =>
    promisify(execFile)(join(programs, program), ['-D', data, ...args], { cwd: home, ...user });

  await run('initdb', '-U', 'postgres', '-A', 'password', '--pwfile=password', '-E', 'UTF8', '--locale=C', '--no-sync');
  const port = await freePort();
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=`;
  const start = (): Promise<unknown> => run('pg_ctl', 'start', '-l', join(home, 'log'), '-o', settings);
  const stop = (): Promise<unknown> => run('pg_ctl', 'stop', '-m', 'immediate');
  await start();

  return {
    url: `postgres://postgres:${password}@127.0.0.1:${port}/postgres`,
    pid: () => Number.parseInt(readFileSync(join(data, 'postmaster.pid'), 'utf8'), 10),
    async crash() {
      await stop();
      await start();
    },
    async remove() {
      await stop();
      rmSync(home, { recursive: true });
    },
  };
}
