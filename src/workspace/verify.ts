import { spawn } from 'node:child_process';
import { isAbsolute } from 'node:path';
import * as z from 'zod';
import { checkOptions } from '../index.js';
import { redact } from '../support/text.js';
import type { Feature } from './features.js';

/** An end-to-end check of one feature. Only `true` passes; a string or a thrown error tells the agent why not. */
export type Verify = (
  feature: Feature,
  call: { readonly dir: string; readonly signal: AbortSignal },
) => boolean | string | Promise<boolean | string>;

/** Options of `verifyCommand`. */
export interface VerifyCommandOptions {
  /** Added to the environment. The host's own variables are passed on too, but for those that hold secrets. */
  readonly env?: Readonly<Record<string, string>> | undefined;
}

const commandSchema = z.union([z.string().regex(/\S/, 'expected a command'), z.tuple([z.string().min(1)], z.string())]);
const optionsSchema = z.strictObject({ env: z.record(z.string(), z.string()).optional() });

const KEPT_OUTPUT_CHARS = 2000;
/** More is read than is kept, so that the cut does not part a secret from what gives it away. */
const READ_OUTPUT_CHARS = 16_000;
const SECRET_NAME = /TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(?:^|_|API)KEY|_(?:PASS|PWD|AUTH|PAT)$/i;
/** Quoting does not keep a program from reading `--help` as an option, and passing, or `../x` as another folder. */
const MORE_THAN_A_NAME = /^-|(?:^|[/\\])\.\.(?:[/\\]|$)/;
/** How long output may still arrive after the exit, from a process that left the group and holds the pipes. */
const DRAIN_MS = 1000;

/**
 * A check that runs a command in the workspace, and passes if it exits with 0. A string runs in `sh`; a list is a
 * program and its arguments. The feature is the agent's text, so it arrives only as data, in the environment variables
 * `FEATURE_ID` and `FEATURE_DESCRIPTION`. The command's process group is killed when it exits or is aborted.
 */
export function verifyCommand(command: string | readonly string[], options: VerifyCommandOptions = {}): Verify {
  const checked = checkOptions('verifyCommand: command', commandSchema, command);
  const { env } = checkOptions('verifyCommand', optionsSchema, options);
  const [program, ...args] = typeof checked === 'string' ? ['sh', '-c', checked] : checked;

  return ({ id, description }, { dir, signal }) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (MORE_THAN_A_NAME.test(id))
        return resolve('It was not checked: an id must not begin with "-" or have a ".." part');
      const inherited = Object.entries(process.env).filter(([name, value = '']) => !holdsSecret(name, value));
      const child = spawn(program, args, {
        cwd: dir,
        env: { ...Object.fromEntries(inherited), ...env, FEATURE_ID: id, FEATURE_DESCRIPTION: description },
        stdio: ['ignore', 'pipe', 'pipe'],
        detached: process.platform !== 'win32',
      });
      const pipes = [child.stdout, child.stderr];
      let output = '';
      let drain: NodeJS.Timeout | undefined;
      for (const pipe of pipes) {
        pipe.setEncoding('utf8').on('data', (chunk: string) => {
          output = (output + chunk).slice(-READ_OUTPUT_CHARS);
        });
      }
      const kill = (): void => {
        try {
          if (child.pid) process.kill(-child.pid, 'SIGKILL');
        } catch {
          // The group is gone, or this system has none.
          child.kill('SIGKILL');
        }
      };
      signal.addEventListener('abort', kill);
      child.on('error', reject);
      child.on('exit', () => {
        kill();
        drain = setTimeout(() => {
          for (const pipe of pipes) pipe.destroy();
        }, DRAIN_MS);
      });
      child.on('close', (code, killedBy) => {
        clearTimeout(drain);
        signal.removeEventListener('abort', kill);
        const ending = killedBy ? `killed by ${killedBy}` : `exit code ${code}`;
        resolve(code === 0 || `${ending}\n${redact(output).slice(-KEPT_OUTPUT_CHARS)}`.trim());
      });
    });
}

/** By its name, or by its value, such as a URL with a password. A path is kept whatever its folders are called. */
function holdsSecret(name: string, value: string): boolean {
  return SECRET_NAME.test(name) || (!isAbsolute(value) && redact(value) !== value);
}
