import { writeFileSync } from 'node:fs';
import { mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';

const PREFIX = '.loopwright-draft-';
const OWN_MACHINE = `${PREFIX}${encodeURIComponent(hostname())}@`;
/** A draft whose writer may be on another machine, or may have passed its process id on, is given this long. */
const MAX_AGE_MS = 600_000;

/**
 * Gives `use` a path to write to, on the file system of `dir`, and removes it afterwards. The path is in a folder that
 * git ignores, so what a kill leaves behind cannot be committed.
 */
export async function withDraft(dir: string, use: (draft: string) => Promise<void>): Promise<void> {
  await removeAbandonedDrafts(dir);
  const folder = await mkdtemp(join(dir, `${OWN_MACHINE}${process.pid}-`));
  try {
    // Git sees this file while it is empty, so nothing may come between its creation and its content.
    writeFileSync(join(folder, '.gitignore'), '*\n');
    await use(join(folder, 'draft'));
  } finally {
    await remove(folder);
  }
}

/** Removes the drafts in `dir` whose writers are gone. Never rejects: the folder may be missing or read-only. */
export async function removeAbandonedDrafts(dir: string): Promise<void> {
  for (const name of await readdir(dir).catch(() => [])) {
    if (!name.startsWith(PREFIX)) continue;
    const folder = join(dir, name);
    await stat(folder)
      .then(({ mtimeMs }) => (writerIsDead(name) || Date.now() - mtimeMs > MAX_AGE_MS ? remove(folder) : undefined))
      .catch(() => undefined);
  }
}

function writerIsDead(name: string): boolean {
  if (!name.startsWith(OWN_MACHINE)) return false;
  try {
    return !process.kill(Number.parseInt(name.slice(OWN_MACHINE.length), 10), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

/** The draft goes before the file that hides it. */
async function remove(folder: string): Promise<void> {
  await rm(join(folder, 'draft'), { force: true });
  await rm(folder, { recursive: true, force: true });
}
