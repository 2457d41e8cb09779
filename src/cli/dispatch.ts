import { createRequire } from 'node:module';
import { describeError, hasCode } from '../support/errors.js';
import { printable } from '../support/text.js';
import { type Command, CommandError, type CommandTable, EXIT, usageError } from './command.js';
import { commandHelp, generalHelp } from './help.js';
import { type OpenedStore, openStore } from './open-store.js';
import { checkArgs, parseLine, splitCommand } from './parse-line.js';
import { Terminal, visibleLines } from './terminal.js';

/** Runs a command line, prints any failure, and resolves to the exit code. */
export async function dispatch(commands: CommandTable, argv: readonly string[]): Promise<number> {
  const terminal = new Terminal(process.stdout, process.stderr);
  let helpLine = 'loopwright --help';
  try {
    const { name, rest } = splitCommand(argv);
    if (name === undefined) {
      const isVersion = rest.includes('--version');
      terminal.print(isVersion ? createRequire(import.meta.url)('../../package.json').version : generalHelp(commands));
      return EXIT.ok;
    }
    const row = Object.hasOwn(commands, name) ? commands[name] : undefined;
    if (!row)
      throw usageError(`There is no command "${printable(name)}". Use one of: ${Object.keys(commands).join(', ')}`);
    helpLine = `loopwright ${name} --help`;
    return await runCommand(name, (await row[1]()).command, rest, terminal);
  } catch (error) {
    const exitCode = exitCodeOf(error);
    terminal.warn(visibleLines(error instanceof CommandError ? error.message : describeError(error)));
    if (exitCode === EXIT.usage) terminal.note(`See: ${helpLine}`);
    return exitCode;
  }
}

async function runCommand(
  name: string,
  command: Command,
  argv: readonly string[],
  terminal: Terminal,
): Promise<number> {
  const { options, args } = parseLine(command, argv);
  if (options.help) {
    terminal.print(commandHelp(name, command));
    return EXIT.ok;
  }
  checkArgs(command, args);
  let opened: OpenedStore | undefined;
  try {
    return await command.run({
      options,
      args,
      terminal,
      catchInterrupt,
      async openStore(how) {
        opened ??= await openStore(options.store as string | undefined, how);
        return opened;
      },
    });
  } finally {
    await opened?.close();
  }
}

function catchInterrupt(): AbortSignal {
  const controller = new AbortController();
  const abort = (): void => {
    process.off('SIGINT', abort).off('SIGTERM', abort);
    controller.abort();
  };
  process.on('SIGINT', abort).on('SIGTERM', abort);
  return controller.signal;
}

function exitCodeOf(error: unknown): number {
  if (error instanceof CommandError) return error.exitCode;
  if (hasCode(error, 'not_pending')) return EXIT.tooLate;
  return hasCode(error, 'invalid_option') ? EXIT.usage : EXIT.failed;
}
