import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { type Duplex, PassThrough, type Readable, type Writable } from 'node:stream';
import * as z from 'zod/mini';
import { addRecord, endLeftovers } from './process-records.js';
import { Watchdog } from './watchdog.js';

/** A line for `sh`, or a program and its arguments. */
export type Command = string | readonly string[];

export const commandSchema: z.ZodMiniType<Command> = z.union([
  z.string().check(z.regex(/\S/, 'expected a command')),
  z.tuple([z.string().check(z.minLength(1))], z.string()),
]);

export interface StartOptions {
  readonly dir: string;
  readonly env: NodeJS.ProcessEnv;
  /** Whether a daemon that the command has started lives on when the command exits by itself. */
  readonly keepsDaemons: boolean;
  readonly signal: AbortSignal;
}

/** The exit code, or else the signal that killed the command. */
export interface Exit {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
}

export interface RunningCommand {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Resolves once the command and what it left have ended. */
  readonly ended: Promise<Exit>;
}

/** How long output may still arrive after the exit, from a daemon that holds the pipes. */
const DRAIN_MS = 1000;

/** Takes the mark, and becomes the program once its owner has written to descriptor 3. It answers only if there is none. */
const LAUNCH = `
ulimit -S -m "$1" 2>/dev/null
shift
read -r _ <&3 || exit
command -v -- "$1" >/dev/null || { echo >&3; exit; }
exec "$@" 3<&-`;

/** Kills that are under way in this process. The next command must not run beside the processes that they end. */
const kills = new Set<Promise<void>>();

/**
 * Starts a command that cannot outlive this process, after it has ended those that a killed process left. The signal
 * kills it with all its descendants.
 */
export async function startCommand(command: Command, options: StartOptions): Promise<RunningCommand> {
  const words = typeof command === 'string' ? ['sh', '-c', command] : command;
  if (!statSync(options.dir).isDirectory()) throw new Error(`${options.dir} is not a folder`);
  if (process.platform === 'win32') return startUnwatched(words, options);
  await Promise.all([endLeftovers(), ...kills]);
  const { dir, env, keepsDaemons, signal } = options;
  signal.throwIfAborted();

  const record = addRecord();
  const watchdog = new Watchdog(record.mark);
  let pid: number | undefined;
  let killing: Promise<void> | undefined;
  const kill = (extent: 'group' | 'all'): Promise<void> => {
    if (killing) return killing;
    const working = watchdog.isGone && pid ? new Watchdog(record.mark).watchGroup(pid) : watchdog;
    const started = working.kill(pid ? extent : 'all').then(() => {
      kills.delete(started);
      record.remove();
    });
    kills.add(started);
    killing = started;
    return started;
  };

  let child: ChildProcessWithoutNullStreams;
  try {
    const stdio = ['pipe', 'pipe', 'pipe', 'pipe'] satisfies 'pipe'[];
    child = spawn('/bin/sh', ['-c', LAUNCH, 'sh', record.mark, ...words], { cwd: dir, env, stdio, detached: true });
    await once(child, 'spawn');
  } catch (error) {
    await kill('all');
    throw error;
  }
  pid = child.pid as number;
  watchdog.watchGroup(pid);
  const onAbort = (): void => void kill('all').catch(() => {});
  signal.addEventListener('abort', onAbort);
  const running = runningCommand(child, () => {
    signal.removeEventListener('abort', onAbort);
    return kill(keepsDaemons ? 'group' : 'all');
  });

  const gate = child.stdio[3] as Duplex;
  if (signal.aborted) onAbort();
  else gate.write('\n');
  const answer = await gate.toArray().catch(() => []);
  if (answer.length === 0) return running;
  await running.ended;
  throw Object.assign(new Error(`spawn ${words[0]} ENOENT`), { code: 'ENOENT' });
}

/** Windows has neither process groups nor `/bin/sh`, so only the program itself can be ended. */
async function startUnwatched(words: readonly string[], { dir, env, signal }: StartOptions): Promise<RunningCommand> {
  const child = spawn(words[0] as string, words.slice(1), { cwd: dir, env, signal, killSignal: 'SIGKILL' });
  child.on('error', () => {});
  await once(child, 'spawn');
  return runningCommand(child, async () => {});
}

function runningCommand(child: ChildProcessWithoutNullStreams, afterExit: () => Promise<void>): RunningCommand {
  // A command need not read its input.
  const stdin = child.stdin.on('error', () => {});
  // Node throws away the output of a child that exits while nothing reads it.
  const stdout = child.stdout.pipe(new PassThrough());
  const stderr = child.stderr.pipe(new PassThrough());
  const closed = new Promise((resolve) => child.on('close', resolve));
  const ended = new Promise<Exit>((resolve) => child.on('exit', (code, signal) => resolve({ code, signal }))).then(
    async (exit) => {
      await afterExit();
      const drain = setTimeout(() => {
        for (const pipe of [child.stdout, child.stderr]) pipe.destroy();
      }, DRAIN_MS);
      await closed;
      clearTimeout(drain);
      for (const output of [stdout, stderr]) output.end();
      return exit;
    },
  );
  return { stdin, stdout, stderr, ended };
}

export function describeExit({ code, signal }: Exit): string {
  return signal ? `killed by ${signal}` : `exit code ${code}`;
}
