import type { Command, CommandTable, Options } from './command.js';
import { COMMON_OPTIONS } from './parse-line.js';

export function generalHelp(commands: CommandTable): string {
  return [
    'See what your agents did, and answer them.',
    'Usage: loopwright COMMAND [options]',
    section(
      'Commands',
      Object.entries(commands).map(([name, [summary]]) => [name, summary]),
    ),
    section('Options', [...optionRows(COMMON_OPTIONS), ['    --version', 'Print the version']]),
    section('Examples', [
      ['loopwright ls', 'What happened in the folder .loops'],
      ['loopwright show order-12 --store agent.db', 'One session of an SQLite file'],
      ['loopwright approve --help', 'More about one command'],
    ]),
    'Exit codes: 0 done, 1 failed, 2 a mistake in the command line, 3 nothing was waiting for it',
  ].join('\n\n');
}

export function commandHelp(name: string, { args, description, options, examples }: Command): string {
  return [
    `Usage: ${['loopwright', name, ...args].join(' ')} [options]`,
    description,
    section('Options', optionRows({ ...options, ...COMMON_OPTIONS })),
    `Examples:\n${examples.map(([line, effect]) => `  # ${effect}\n  loopwright ${line}`).join('\n')}`,
  ].join('\n\n');
}

function optionRows(options: Options): [string, string][] {
  return Object.entries(options).map(([name, { short, value, help }]) => [
    `${short ? `-${short},` : '   '} --${name}${value ? ` ${value}` : ''}`,
    help,
  ]);
}

function section(title: string, rows: readonly (readonly [string, string])[]): string {
  const width = Math.max(...rows.map(([left]) => left.length));
  return `${title}:\n${rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}`).join('\n')}`;
}
