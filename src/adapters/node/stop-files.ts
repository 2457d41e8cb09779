import { createHash } from 'node:crypto';
import { lstatSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { StopFlag } from '../../index.js';
import { checkOptions, identifier } from '../../support/options.js';

/** A stop flag made of files, which any process can set with `touch` and clear with `rm`. */
export interface StopFiles extends StopFlag {
  /** A file that cannot be checked counts as present. */
  isSet(agentId: string): boolean;
  /** Where the agent's stop file is, or would be. */
  path(agentId: string): string;
  /** Creates the agent's stop file, and its folder. */
  set(agentId: string): Promise<void>;
  /** Removes the agent's stop file, if there is one. */
  clear(agentId: string): Promise<void>;
}

/** Leaves room for the rest of a name within the usual 255 bytes. */
const MAX_NAME_BYTES = 200;

/** An agent's id as part of one file name. Ordinary ids stay as they are, and no two ids share a name. */
export function agentFileName(agentId: string): string {
  const name = checkOptions('agentId', identifier, agentId).replace(/[%/\\:*?"<>|\p{Cc}\p{Cs}]/gu, (character) => {
    const hex = character.charCodeAt(0).toString(16).toUpperCase();
    return hex.length > 2 ? `%u${hex}` : `%${hex.padStart(2, '0')}`;
  });
  return Buffer.byteLength(name) > MAX_NAME_BYTES ? `%%${createHash('sha256').update(name).digest('hex')}` : name;
}

/** The stop flag of `<dir>/autonomous-loop.<agentId>.stop`. */
export function stopFiles(dir: string): StopFiles {
  const folder = resolve(checkOptions('stopFiles: dir', identifier, dir));
  const path = (agentId: string): string => join(folder, `autonomous-loop.${agentFileName(agentId)}.stop`);
  return {
    path,
    isSet(agentId: string): boolean {
      try {
        lstatSync(path(agentId));
        return true;
      } catch (error) {
        return (error as NodeJS.ErrnoException).code !== 'ENOENT';
      }
    },
    async set(agentId: string): Promise<void> {
      await mkdir(folder, { recursive: true });
      await writeFile(path(agentId), '', { flag: 'a' });
    },
    clear: async (agentId: string): Promise<void> => rm(path(agentId), { force: true }),
  };
}
