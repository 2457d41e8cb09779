import { resolve } from 'node:path';
import * as z from 'zod/mini';
import { LoopwrightError, type Tool, type ToolOptions, tool } from '../../index.js';
import { checkOptions, identifier, timeLimit } from '../../support/options.js';
import { Scope } from '../../support/scope.js';
import { startTimer } from '../../support/timer.js';
import { runCommand } from './run-command.js';
import { describeExit } from './start-command.js';

/** Options of `shellTool`. */
export interface ShellToolOptions<Context = unknown>
  extends Pick<ToolOptions<{ command: string }, Context>, 'needsApproval' | 'expiresAfterMs'> {
  /** Where commands run. Default: the current folder. */
  readonly dir?: string | undefined;
  /**
   * Added to the environment. The command inherits this process's variables, except those that are named like a token,
   * key, secret, password or credential, or whose value looks like one, such as a URL with a password.
   */
  readonly env?: Readonly<Record<string, string>> | undefined;
  /** The time after which a command is killed, and its outcome is `unknown`. Default 120,000. */
  readonly timeoutMs?: number | undefined;
  /** How much of the end of its output is kept, with keys masked. Default 30,000. */
  readonly maxOutputChars?: number | undefined;
}

const optionsSchema = z.strictObject({
  dir: z._default(identifier, '.'),
  env: z.optional(z.record(z.string(), z.string())),
  timeoutMs: z._default(timeLimit, 120_000),
  maxOutputChars: z._default(z.int().check(z.minimum(1)), 30_000),
  needsApproval: z.optional(z.unknown()),
  expiresAfterMs: z.optional(z.unknown()),
});

/**
 * A tool that runs one command at a time, each in a new `sh`. It is not a sandbox: without `needsApproval`, the model may
 * run anything.
 *
 * No command outlives its call, its run or this process. If this process is killed, a watchdog process ends the command,
 * so that it cannot go on behind the run that resumes. If the watchdog is killed too, the next command ends it first.
 * When a command exits by itself, its background jobs are killed, but a daemon that it started lives on.
 *
 * On Linux, a command's descendants are found by a number that they inherit as their soft `ulimit -m`, which Linux does
 * not enforce. The running commands are listed in `$TMPDIR/loopwright-processes-<uid>`. On macOS the watchdog ends only
 * the command's process group, and Windows has no watchdog.
 */
export function shellTool<Context = unknown>(
  options: ShellToolOptions<Context> = {},
): Tool<{ command: string }, Context> {
  const { env, timeoutMs, maxOutputChars, ...checked } = checkOptions('shellTool', optionsSchema, options);
  const dir = resolve(checked.dir);
  const limit = `${timeoutMs / 1000} s`;

  return tool<{ command: string }, Context>({
    description:
      'Run a command in a new sh, with no input, and get its exit code and the end of its output. ' +
      `What it leaves running in the background is killed${timeoutMs < Infinity ? `, and so is a command that takes over ${limit}` : ''}.`,
    input: z.object({ command: z.string().check(z.minLength(1)) }),
    exclusive: true,
    needsApproval: options.needsApproval,
    expiresAfterMs: options.expiresAfterMs,
    async execute({ command }, call): Promise<string> {
      const scope = new Scope(call.signal);
      const cancelTimer = startTimer(timeoutMs, () => scope.abort(new LoopwrightError('timeout', `Waited ${limit}`)));
      try {
        const result = await runCommand(command, { dir, env, maxOutputChars, signal: scope.signal });
        const output = `${result.isCut ? '[The start of the output was cut]\n' : ''}${result.text}`;
        // Part of its work may have been done, so the call's outcome is unknown.
        if (scope.aborted && result.signal)
          throw new LoopwrightError('timeout', `The command was killed after ${limit}\n${output}`);
        return `${describeExit(result)}\n${output}`.trim();
      } finally {
        cancelTimer();
        scope.close();
      }
    },
  });
}
