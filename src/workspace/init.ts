import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { checkOptions, identifier } from '../support/options.js';
import { createFile } from './files.js';
import { TEMPLATES } from './templates.js';

/** What `initWorkspace` did, by file name. */
export interface InitResult {
  /** The files that were missing. */
  readonly created: readonly string[];
  /** Already there, and left as they were. */
  readonly kept: readonly string[];
}

/**
 * Creates `dir` and whichever of a new project's files it lacks. It never overwrites. Call it to edit the files before
 * the first round, or to get them and the set-up round in a project that has only a `TASKS.md`.
 *
 * | File | Content |
 * | --- | --- |
 * | `AGENTS.md` | Start-up, memory and rules |
 * | `SOUL.md` | Identity and values |
 * | `WORK.md` | One round: start up, pick, do, verify, wrap up |
 * | `TASKS.md` | Pending, in progress, done |
 * | `PROGRESS.md` | What each round did |
 * | `HEARTBEAT.md` | A checklist for a host that has heartbeats. Empty means skip |
 * | `ARTIFACTS/` | Evidence |
 */
export async function initWorkspace(dir: string): Promise<InitResult> {
  checkOptions('initWorkspace: dir', identifier, dir);
  const created: string[] = [];
  const kept: string[] = [];
  await mkdir(dir, { recursive: true });
  for (const [name, text] of Object.entries(TEMPLATES)) {
    ((await createFile(join(dir, name), text)) ? created : kept).push(name);
  }
  ((await mkdir(join(dir, 'ARTIFACTS'), { recursive: true })) ? created : kept).push('ARTIFACTS/');
  return { created, kept };
}
