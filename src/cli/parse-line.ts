import { parseArgs } from 'node:util';
import { printable } from '../support/text.js';
import { type Command, type Invocation, type Options, usageError } from './command.js';

export const COMMON_OPTIONS: Options = {
  store: {
    type: 'string',
    value: 'PATH_OR_URL',
    help: 'A folder, an SQLite file or a Postgres URL. Default: $LOOPWRIGHT_STORE, or .loops',
  },
  json: { type: 'boolean', help: 'Print JSON, for a program to read' },
  help: { type: 'boolean', short: 'h', help: 'Print this help' },
};

/** Takes the command's name out of a line, in which the common options may come first. `help ls` is `ls --help`. */
export function splitCommand(argv: readonly string[]): { name: string | undefined; rest: string[] } {
  const { tokens } = parseArgs({ args: [...argv], options: COMMON_OPTIONS, strict: false, tokens: true });
  const first = tokens.find((token) => token.kind === 'positional');
  if (!first) {
    parseLine({ options: { version: { type: 'boolean', help: '' } } }, argv);
    return { name: undefined, rest: [...argv] };
  }
  const rest = argv.toSpliced(first.index, 1);
  return first.value === 'help' ? splitCommand(['--help', ...rest]) : { name: first.value, rest };
}

export function parseLine(
  command: Pick<Command, 'options'>,
  argv: readonly string[],
): Pick<Invocation, 'options' | 'args'> {
  const options = { ...COMMON_OPTIONS, ...command.options };
  try {
    const { values, positionals, tokens } = parseArgs({
      args: [...argv],
      options,
      allowPositionals: true,
      tokens: true,
    });
    // The last would win in silence.
    const single = tokens.flatMap((token) =>
      token.kind === 'option' && token.value !== undefined && !options[token.name]?.multiple ? token.name : [],
    );
    const repeated = single.find((name, index) => single.indexOf(name) < index);
    if (repeated) throw new Error(`--${repeated} is given twice`);
    return { options: values as Invocation['options'], args: positionals };
  } catch (error) {
    throw usageError(printable((error as Error).message, 400));
  }
}

/** Checks the number of arguments against the command's names for them. */
export function checkArgs({ args: names }: Command, args: readonly string[]): void {
  const missing = names.slice(args.length).filter((name) => !name.startsWith('['));
  if (missing.length > 0) throw usageError(`Missing ${missing.join(' and ').replace('...', '')}`);
  const empty = names.find((name, index) => args[index] === '' && !name.startsWith('['));
  if (empty) throw usageError(`${empty.replace('...', '')} is empty`);
  const extra = args[names.length];
  if (extra !== undefined && !names.at(-1)?.includes('...')) {
    throw usageError(`Unexpected argument "${printable(extra)}"`);
  }
}
