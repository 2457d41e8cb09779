import { isAbsolute } from 'node:path';
import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { redact } from '../../support/redact.js';
import { type Command, type Exit, startCommand } from './start-command.js';

export interface RunCommandOptions {
  readonly dir: string;
  /** Added to the host's variables, from which those that hold secrets are left out. */
  readonly env: Readonly<Record<string, string>> | undefined;
  readonly maxOutputChars: number;
  readonly signal: AbortSignal;
}

/** The end of some output, with its secrets masked. */
export interface OutputTail {
  readonly text: string;
  readonly isCut: boolean;
}

/** More is read than is kept, so that the cut does not part a secret from what gives it away. */
const SECRET_REACH_CHARS = 14_000;
const SECRET_NAME = /TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(?:^|_|API)KEY|_(?:PASS|PWD|AUTH|PAT)$/i;

/** Runs a command with no input, to its end. */
export async function runCommand(command: Command, options: RunCommandOptions): Promise<Exit & OutputTail> {
  const { dir, maxOutputChars, signal } = options;
  const inherited = Object.entries(process.env).filter(([name, value = '']) => !holdsSecret(name, value));
  const env = { ...Object.fromEntries(inherited), ...options.env };
  const { stdin, stdout, stderr, ended } = await startCommand(command, { dir, env, keepsDaemons: true, signal });
  stdin.end();
  const [exit, output] = await Promise.all([ended, readTail([stdout, stderr], maxOutputChars)]);
  return { ...exit, ...output };
}

/** Reads streams to their end, in bounded memory. */
export async function readTail(streams: readonly Readable[], maxChars: number): Promise<OutputTail> {
  let read = '';
  let isCut = false;
  for (const stream of streams) {
    stream.setEncoding('utf8').on('data', (chunk: string) => {
      isCut ||= read.length + chunk.length > maxChars + SECRET_REACH_CHARS;
      read = (read + chunk).slice(-maxChars - SECRET_REACH_CHARS);
    });
  }
  await Promise.all(streams.map((stream) => finished(stream)));
  const masked = redact(read);
  return { text: masked.slice(-maxChars).toWellFormed(), isCut: isCut || masked.length > maxChars };
}

/** By its name, or by its value, such as a URL with a password. A path is kept whatever its folders are called. */
function holdsSecret(name: string, value: string): boolean {
  return SECRET_NAME.test(name) || (!isAbsolute(value) && redact(value) !== value);
}
