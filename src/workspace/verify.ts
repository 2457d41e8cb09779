import * as z from 'zod/mini';
import { runCommand } from '../adapters/node/run-command.js';
import { commandSchema, describeExit } from '../adapters/node/start-command.js';
import { checkOptions } from '../support/options.js';
import type { Feature } from './features.js';

/** An end-to-end check of one feature. Only `true` passes; a string or a thrown error tells the agent why not. */
export type Verify = (
  feature: Feature,
  call: { readonly dir: string; readonly signal: AbortSignal },
) => boolean | string | Promise<boolean | string>;

/** Options of `verifyCommand`. */
export interface VerifyCommandOptions {
  /**
   * Added to the environment. The command inherits this process's variables, except those that are named like a token,
   * key, secret, password or credential, or whose value looks like one, such as a URL with a password.
   */
  readonly env?: Readonly<Record<string, string>> | undefined;
}

const optionsSchema = z.strictObject({ env: z.optional(z.record(z.string(), z.string())) });

const KEPT_OUTPUT_CHARS = 2000;
/** Quoting does not keep a program from reading `--help` as an option, and passing, or `../x` as another folder. */
const MORE_THAN_A_NAME = /^-|(?:^|[/\\])\.\.(?:[/\\]|$)/;

/**
 * A check that runs a command in the workspace, and passes if it exits with 0. A string runs in `sh`; a list is a
 * program and its arguments. The feature is the agent's text, so it arrives only as data, in the environment variables
 * `FEATURE_ID` and `FEATURE_DESCRIPTION`. Quote them, and do not `eval` them. An id that begins with `-` or has a `..`
 * part fails unchecked, since it could act as an option or a path.
 *
 * The agent sees up to 30 lines of the last 2,000 characters of output, with secrets masked. The command's processes
 * are ended as those of `shellTool` are.
 */
export function verifyCommand(command: string | readonly string[], options: VerifyCommandOptions = {}): Verify {
  const checked = checkOptions('verifyCommand: command', commandSchema, command);
  const { env } = checkOptions('verifyCommand', optionsSchema, options);

  return async ({ id, description }, { dir, signal }) => {
    signal.throwIfAborted();
    if (MORE_THAN_A_NAME.test(id)) return 'It was not checked: an id must not begin with "-" or have a ".." part';
    const result = await runCommand(checked, {
      dir,
      env: { ...env, FEATURE_ID: id, FEATURE_DESCRIPTION: description },
      maxOutputChars: KEPT_OUTPUT_CHARS,
      signal,
    });
    return result.code === 0 || `${describeExit(result)}\n${result.text}`.trim();
  };
}
