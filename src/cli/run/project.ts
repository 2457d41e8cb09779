// What `run` keeps in a project's folder, none of which may reach the agent's commits.

import { spawnSync } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { FileCheckpointStore } from '../../adapters/node/index.js';
import type { Entry } from '../../index.js';
import { hasCode } from '../../support/errors.js';
import { usageError } from '../command.js';
import { brief } from '../format.js';

/** It holds the stop file, the lock and the workspace's memory. */
export const OWN_FOLDER = '.loopwright';

interface Claim extends Entry {
  readonly token: string;
}

/** Takes the project for this process, until it releases it or dies. Resolves to nothing if a live process has it. */
export async function lockProject(): Promise<(() => Promise<void>) | undefined> {
  ignoreInGit(OWN_FOLDER);
  const store = new FileCheckpointStore(join(OWN_FOLDER, 'lock'));
  const claims = (await store.load('claims')) as Claim[];
  const last = claims.at(-1);
  if (last && (await store.isHeld(last.token))) return undefined;
  const claim: Claim = { v: 1, epoch: 'lock', type: 'claim', token: randomUUID() };
  const release = (): Promise<void> => store.release(claim.token);
  await store.hold(claim.token);
  try {
    await store.append('claims', claims.length, [claim]);
    return release;
  } catch (error) {
    await release();
    if (hasCode(error, 'conflict')) return undefined;
    throw error;
  }
}

/** Projects may share a store that is outside them, and must not be sent each other's rounds. */
export function sessionIn(storeName: string): string {
  if (!isUrl(storeName) && isWithin('.', storeName)) return 'run';
  return `${basename(process.cwd())}-${createHash('sha256').update(process.cwd()).digest('hex').slice(0, 8)}`;
}

/** Has git ignore a store, or else refuses it. */
export function keepOutOfGit(storeName: string): void {
  if (isUrl(storeName) || isWithin(OWN_FOLDER, storeName)) return;
  const path = resolve(storeName);
  const found = statSync(path, { throwIfNoEntry: false });
  if (found?.isFile()) {
    if (excludeDatabase(path)) return;
  } else {
    // A folder with other files in it is not ours to hide.
    if (!found || path === resolve('.loops') || readdirSync(path).length === 0) ignoreInGit(path);
    if (!wouldCommit(join(path, 'journal.jsonl'))) return;
  }
  throw usageError(
    `--store: the agent would commit ${brief(storeName, 500)}. Put it in ${OWN_FOLDER}/, or outside the project`,
  );
}

/** Returns whether an SQLite file, and those that SQLite keeps beside it, are now safe from a commit. */
function excludeDatabase(path: string): boolean {
  const [root, excludes] = git('rev-parse', '--show-toplevel', '--git-path', 'info/exclude').stdout?.split('\n') ?? [];
  // The agent may yet make the project a repository.
  if (!root || !excludes) return !isWithin('.', path);
  if ([path, `${path}-wal`].some(wouldCommit)) {
    const pattern = `/${relative(root, path).replace(/[\\*?[ ]/g, '\\$&')}`;
    mkdirSync(dirname(excludes), { recursive: true });
    appendFileSync(excludes, ['', ...['', '-wal', '-shm', '-journal'].map((end) => pattern + end), ''].join('\n'));
  }
  return !wouldCommit(path);
}

/** For a path that is in no repository, git exits with 128. */
function wouldCommit(path: string): boolean {
  return git('check-ignore', '--quiet', path).status === 1;
}

/** Without git, there is neither a status nor output. */
function git(...args: string[]): { readonly status: number | null; readonly stdout: string | null } {
  return spawnSync('git', args, { encoding: 'utf8' });
}

function isUrl(storeName: string): boolean {
  return storeName.includes('://');
}

function isWithin(folder: string, path: string): boolean {
  return relative(folder, path).split(sep)[0] !== '..';
}

function ignoreInGit(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const file = join(folder, '.gitignore');
  if (!existsSync(file)) writeFileSync(file, '*\n');
}
