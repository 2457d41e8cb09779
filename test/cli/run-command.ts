import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

/** The built command. `npm test` builds it first. */
export const BIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Starts the command in a process of its own, with no settings from this one's environment. */
export function startCommand(args, { cwd = undefined, env = {}, input = '', bin = BIN } = {}) {
  const child = spawn(process.execPath, [bin, ...args], { cwd, env: { PATH: process.env.PATH, TZ: 'UTC', ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  child.stdin.on('error', () => {}).end(input);
  return { child, output, done: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

/** Resolves to `{ code, stdout, stderr }`. */
export function runCommand(args, options = {}) {
  return startCommand(args, options).done;
}
