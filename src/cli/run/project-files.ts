// What `run` keeps in a project's folder, none of which may reach the agent's commits.

import { spawnSync } from 'node:child_process';
import { appendFileSync, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { hash } from '../../support/hash.js';
import { usageError } from '../command.js';
import { brief } from '../format.js';

/** It holds the stop file, the lock and the workspace's memory. */
export const OWN_FOLDER = '.loopwright';

/** Projects may share a store that is outside them, and must not be sent each other's rounds. */
export function sessionIn(storeName: string): string {
  if (!isUrl(storeName) && isWithin('.', storeName)) return 'run';
  return `${basename(process.cwd())}-${hash(process.cwd())}`;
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

export function ignoreInGit(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const file = join(folder, '.gitignore');
  if (!existsSync(file)) writeFileSync(file, '*\n');
}
