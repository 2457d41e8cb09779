// What `run` keeps in a project's folder, none of which may reach the agent's commits.

import { spawnSync } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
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

/** Keeps a store that lies in the project out of git, and gives the project's session in it. */
export function placeSession(storeName: string): string {
  const path = resolve(storeName);
  if (storeName.includes('://') || relative('.', path).split(/[/\\]/)[0] === '..') {
    // Other projects may share this store, and must not be sent each other's rounds.
    return `${basename(process.cwd())}-${createHash('sha256').update(process.cwd()).digest('hex').slice(0, 8)}`;
  }
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found || (found.isDirectory() && (path === resolve('.loops') || readdirSync(path).length === 0)))
    ignoreInGit(path);
  // With 1, git says that it would commit the path. Outside a repository it says 128.
  const probe = found?.isFile() ? `${path}-journal` : join(path, 'a.jsonl');
  if (
    [probe, ...(found?.isFile() ? [path] : [])].some(
      (file) => spawnSync('git', ['check-ignore', '-q', file]).status === 1,
    )
  ) {
    throw usageError(
      `--store: the agent would commit ${brief(storeName, 500)}. Put it in ${OWN_FOLDER}/ or outside the project, or have git ignore it`,
    );
  }
  return 'run';
}

function ignoreInGit(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const file = join(folder, '.gitignore');
  if (!existsSync(file)) writeFileSync(file, '*\n');
}
