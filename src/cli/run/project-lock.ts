import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { FileCheckpointStore } from '../../adapters/node/index.js';
import type { Entry } from '../../index.js';
import { hasCode } from '../../support/errors.js';
import { ignoreInGit, OWN_FOLDER } from './project-files.js';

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
