import { execFile } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { tool } from 'loopwright';
import * as z from 'zod';

const path = z.string().regex(/^(ARTIFACTS\/)?\w[\w.-]*$/, 'expected a file name, which may be in ARTIFACTS/');

/** Tools for the files and the repository of one folder. */
export function projectTools(dir: string) {
  const identity = ['-c', 'user.name=agent', '-c', 'user.email=agent@example.com', '-c', 'commit.gpgsign=false'];
  const git = async (...args: string[]): Promise<string> =>
    (await promisify(execFile)('git', [...identity, ...args], { cwd: dir })).stdout;
  return {
    read_file: tool({
      description: 'Read a file of the project',
      input: z.object({ path }),
      idempotent: true,
      execute: ({ path }) => readFile(join(dir, path), 'utf8'),
    }),
    write_file: tool({
      description: 'Create or replace a file of the project',
      input: z.object({ path, text: z.string() }),
      idempotent: true,
      execute: ({ path, text }) => writeFile(join(dir, path), text).then(() => 'Written'),
    }),
    commit: tool({
      description: 'Commit every change, and show the latest commits',
      input: z.object({ message: z.string() }),
      async execute({ message }) {
        await git('init');
        await git('add', '--all');
        await git('commit', `--message=${message}`);
        return git('log', '--oneline', '-20');
      },
    }),
  };
}
