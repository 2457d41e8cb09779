import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

const ROOT = join(import.meta.dirname, '../../..');

export interface Program {
  readonly child: ChildProcess;
  readonly exited: Promise<unknown[]>;
  /** All that it has printed, on both streams. */
  output(): string;
}

/** Runs an example as a process of its own, against the built package, until the test ends. */
export function startExample(path: string, cwd: string, env: Record<string, string>): Program {
  const tsx = join(ROOT, 'node_modules/tsx/dist/loader.mjs');
  const child = spawn(process.execPath, ['--import', tsx, join(ROOT, 'examples', path)], { cwd, env });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const exited = once(child, 'close');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });
  return { child, exited, output: () => output };
}
