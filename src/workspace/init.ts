import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { checkOptions, identifier } from '../support/options.js';
import { createFile } from './files.js';
import { TEMPLATES } from './templates.js';

/** What `initWorkspace` did, by file name. */
export interface InitResult {
  readonly created: readonly string[];
  /** Already there, and left as they were. */
  readonly kept: readonly string[];
}

/** Creates `dir` and whichever of the workspace's files it lacks. It never overwrites. */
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
