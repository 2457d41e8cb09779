import { type Command, type CommandTable, EXIT, type HelpRows, type Options } from './command.js';
import { COMMON_OPTIONS } from './parse-line.js';

const EXIT_CODES = {
  [EXIT.ok]: 'Done',
  [EXIT.failed]: 'Failed, as for an unknown store or session',
  [EXIT.usage]: 'A mistake in the command line',
};

const STORES: HelpRows = [
  ['data/loops', 'A folder'],
  ['agent.db', 'An SQLite file. It needs Node 22.16 or later in the 22 line, or Node 24'],
  ['postgres://me@host/shop', 'Postgres. It needs the package pg. For a schema, add ?options=-csearch_path%3Dagents'],
];

const VALUES: HelpRows = [
  ['DURATION', '45s, 90m, 1h30m, 30d or 2w, where m is minutes'],
  ['TIME', '"2030-01-31 09:00" in local time, or with a zone: 2030-01-31T09:00Z'],
  ['-', 'Reads a message, a result or an --input from standard input'],
  ['--', 'Goes before an id or a text that begins with -'],
];

const ENVIRONMENT: HelpRows = [
  ['LOOPWRIGHT_STORE', 'The store. Keep a password here or in PGPASSWORD, since other users can read a command line'],
  ['NO_COLOR', 'Turns colour off'],
  ['FORCE_COLOR', 'Turns colour on in a pipe'],
];

const CONVENTIONS = `Only run creates a store. To the other commands, a place without loopwright's journals is an error.
Errors go to standard error as text, even with --json. A database password is never printed.
Control characters are printed as escapes. Ids and suggested commands are quoted for bash and zsh.`;

export function generalHelp(commands: CommandTable): string {
  return [
    'See what your agents did, and answer them.',
    'Usage: loopwright COMMAND [options]',
    section(
      'Commands',
      Object.entries(commands).map(([name, [summary]]) => [name, summary]),
    ),
    section('Options', [...optionRows(COMMON_OPTIONS), ['    --version', 'Print the version']]),
    section('Stores', STORES),
    section('Values', VALUES),
    section('Environment', ENVIRONMENT),
    CONVENTIONS,
    section('Examples', [
      ['loopwright ls', 'What happened in the folder .loops'],
      ['loopwright show order-12 --store agent.db', 'One session of an SQLite file'],
      ['loopwright approve --help', 'More about one command, with its exit codes'],
    ]),
  ].join('\n\n');
}

export function commandHelp(name: string, command: Command): string {
  const { args, description, options, tables = {}, json, exitCodes, examples } = command;
  return [
    `Usage: ${['loopwright', name, ...args].join(' ')} [options]`,
    description,
    section('Options', optionRows({ ...options, ...COMMON_OPTIONS })),
    ...Object.entries(tables).map(([title, rows]) => section(title, rows)),
    `With --json:\n${json.replace(/^/gm, '  ')}`,
    section('Exit codes', Object.entries({ ...EXIT_CODES, ...exitCodes })),
    `Examples:\n${examples.map(([line, effect]) => `  # ${effect}\n  loopwright ${line}`).join('\n')}`,
  ].join('\n\n');
}

function optionRows(options: Options): HelpRows {
  return Object.entries(options).map(([name, { short, value, help }]) => [
    `${short ? `-${short},` : '   '} --${name}${value ? ` ${value}` : ''}`,
    help,
  ]);
}

function section(title: string, rows: HelpRows): string {
  const width = Math.max(...rows.map(([left]) => left.length));
  return `${title}:\n${rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}`).join('\n')}`;
}
