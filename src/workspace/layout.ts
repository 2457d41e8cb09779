import { join } from 'node:path';
import { exists } from './files.js';

export const TASK_FILE = 'TASKS.md';
export const FEATURE_FILE = 'FEATURES.json';

export interface FileSettings {
  readonly dir: string;
  readonly taskFile?: string | undefined;
  readonly featureFile?: string | undefined;
}

/** Which files a project is run from. */
export interface Layout {
  /** With none, the features are the tasks. */
  readonly taskFile: string | undefined;
  readonly featureFile: string;
  /** It has, or is about to get, the files of `initWorkspace`. Any other project gets no file. */
  readonly isScaffolded: boolean;
}

export async function layoutOf({ dir, taskFile, featureFile }: FileSettings, hasBegun: boolean): Promise<Layout> {
  if (taskFile || featureFile) return { taskFile, featureFile: featureFile ?? FEATURE_FILE, isScaffolded: false };
  const [work, tasks, features] = await Promise.all(
    ['WORK.md', TASK_FILE, FEATURE_FILE].map((name) => exists(join(dir, name))),
  );
  return { taskFile: TASK_FILE, featureFile: FEATURE_FILE, isScaffolded: work || (!hasBegun && (features || !tasks)) };
}
