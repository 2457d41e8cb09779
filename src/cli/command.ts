import type { OpenedStore, OpenOptions } from './open-store.js';
import type { Terminal } from './terminal.js';

/** The exit codes that all commands share. */
export const EXIT = { ok: 0, failed: 1, usage: 2, tooLate: 3 } as const;

/** An option as `parseArgs` takes it, with its line of help. */
export interface Option {
  readonly type: 'string' | 'boolean';
  readonly short?: string;
  readonly multiple?: boolean;
  /** What stands for its value in the help, such as `DURATION`. */
  readonly value?: string;
  readonly help: string;
}

export type Options = Readonly<Record<string, Option>>;

type ValueOf<Given extends Option> = Given['type'] extends 'string' ? string : boolean;

export type Values<Given extends Options> = {
  readonly [Name in keyof Given]?: Given[Name] extends { multiple: true }
    ? ValueOf<Given[Name]>[]
    : ValueOf<Given[Name]>;
};

/** One use of a command. */
export interface Invocation<Given extends Options = Options> {
  readonly options: Values<Given> & { readonly json?: boolean };
  /** As many as the command's `args` allow. */
  readonly args: readonly string[];
  readonly terminal: Terminal;
  /** Opens the store that `--store` names. It is closed when `run` settles. */
  openStore(options?: OpenOptions): Promise<OpenedStore>;
  /** From this call on, the first Ctrl-C or SIGTERM aborts the signal, and only a second one ends the process. */
  catchInterrupt(): AbortSignal;
}

/** A table in the help. */
export type HelpRows = readonly (readonly [term: string, meaning: string])[];

/** What a module in `commands/` exports as `command`. Every command also takes `--store`, `--json` and `--help`. */
export interface Command<Given extends Options = Options> {
  /** The arguments' names: `SESSION` is required, `[CALL_ID]` is optional, and `TEXT...` repeats. */
  readonly args: readonly string[];
  readonly description: string;
  readonly options: Given;
  /** Further tables for the help, by their titles. */
  readonly tables?: Readonly<Record<string, HelpRows>>;
  /** What `--json` prints. */
  readonly json: string;
  /** The exit codes that it adds to 0, 1 and 2, or to which it gives a meaning of its own. */
  readonly exitCodes?: Readonly<Record<number, string>>;
  /** Each is what follows `loopwright`, and what that does. */
  readonly examples: readonly (readonly [line: string, effect: string])[];
  /** Resolves to the exit code. What it throws is printed as one message. */
  run(invocation: Invocation<Given>): Promise<number>;
}

export type CommandTable = Readonly<
  Record<string, readonly [summary: string, load: () => Promise<{ readonly command: Command }>]>
>;

/** Infers the types of a command's options. */
export function defineCommand<const Given extends Options>(command: Command<Given>): Command {
  return command as Command;
}

/** A failure whose message is written for the user. Stored text in it must have been made harmless. */
export class CommandError extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode: number = EXIT.failed) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** A mistake in the command line. */
export function usageError(message: string): CommandError {
  return new CommandError(message, EXIT.usage);
}
