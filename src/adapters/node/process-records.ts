// A file for each running command, named after its mark and holding its owner. A watchdog can be killed together with
// that owner, and the file is then how the next start finds what is left. No process outlasts a boot, so the files need
// not either.

import { lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ifPresent } from '../../stores/file/missing.js';
import { livenessOf, ownIdentity } from '../../stores/process-identity.js';
import { MARK, newMark, Watchdog } from './watchdog.js';

export interface ProcessRecord {
  readonly mark: string;
  remove(): void;
}

export function addRecord(): ProcessRecord {
  const mark = newMark();
  const path = join(recordsFolder(), mark);
  writeFileSync(path, ownIdentity(), { flag: 'wx' });
  return { mark, remove: () => rmSync(path, { force: true }) };
}

/** Ends the commands whose owner is seen to be dead. */
export async function endLeftovers(): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = recordsFolder();
  for (const mark of readdirSync(folder).filter((name) => MARK.test(name))) {
    const path = join(folder, mark);
    if (livenessOf(ifPresent(() => readFileSync(path, 'utf8')) ?? '') !== 'dead') continue;
    await new Watchdog(mark).kill('all');
    rmSync(path, { force: true });
  }
}

function recordsFolder(): string {
  const user = process.geteuid?.();
  const folder = join(tmpdir(), `loopwright-processes-${user}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (lstatSync(folder).uid !== user)
    throw new Error(`${folder} belongs to another user. Set TMPDIR to another folder`);
  return folder;
}
