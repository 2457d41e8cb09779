import { statSync } from 'node:fs';
import { CALL_KINDS, type CallKind, READING } from '../../adapters/acp/call-kinds.js';
import { MAX_TIMER_MS } from '../../support/timer.js';
import { type Options, usageError, type Values } from '../command.js';
import { brief } from '../format.js';
import { parseCount, parseDuration } from '../values.js';

export const RUN_OPTIONS = {
  agent: {
    type: 'string',
    value: 'COMMAND',
    help: 'Starts the agent in ACP mode. It runs in sh, and is never stored. Required',
  },
  allow: {
    type: 'string',
    multiple: true,
    value: 'KINDS',
    help: `Granted without asking you, beside read and search: ${CALL_KINDS.slice(READING.length).join(',')}`,
  },
  tasks: { type: 'string', value: 'FILE', help: 'The task file. Default: TASKS.md' },
  features: { type: 'string', value: 'FILE', help: 'The feature list. Default: FEATURES.json, if there is one' },
  goal: { type: 'string', value: 'TEXT', help: 'What the project is for. With no task file, the agent plans from it' },
  verify: { type: 'string', value: 'COMMAND', help: 'Must exit with 0 after each round. Default: a tick is trusted' },
  'verify-time': { type: 'string', value: 'DURATION', help: 'The time limit of one check. Default: 10m' },
  'max-cost': {
    type: 'string',
    value: 'USD',
    help: 'Stop once the agent has reported this cost, over all starts. Default: no limit',
  },
  'reset-budget': { type: 'boolean', help: 'Count the cost from zero again' },
  'max-rounds': {
    type: 'string',
    value: 'N',
    help: 'Stop after N rounds. A start after that has as many again. Default: 100',
  },
  'max-steps': {
    type: 'string',
    value: 'N',
    help: 'Cancel a round after N steps. Calls that run at once are one. Default: 500',
  },
  'round-time': {
    type: 'string',
    value: 'DURATION',
    help: 'Cancel a round after this time, not counting waits. Default: 1h',
  },
  'accept-removals': { type: 'boolean', help: 'Accept that tasks or features were removed on purpose' },
} as const satisfies Options;

export interface Settings {
  readonly command: string;
  readonly allow: readonly CallKind[];
  readonly taskFile: string | undefined;
  readonly featureFile: string | undefined;
  readonly goal: string | undefined;
  readonly verify: string | undefined;
  readonly verifyTimeoutMs: number;
  readonly maxCostUsd: number | undefined;
  readonly resetBudget: boolean;
  readonly acceptRemovals: boolean;
  readonly maxRounds: number | undefined;
  readonly maxSteps: number | undefined;
  readonly timeoutMs: number | undefined;
}

export function readSettings(options: Values<typeof RUN_OPTIONS>): Settings {
  const { agent, tasks, features, goal, verify } = options;
  if (agent === undefined) throw usageError('Missing --agent, such as --agent "opencode acp"');
  for (const [name, text] of Object.entries({ agent, tasks, features, goal, verify })) {
    if (text?.trim() === '') throw usageError(`--${name} is empty`);
  }
  for (const [name, path] of Object.entries({ tasks, features })) {
    if (path !== undefined && !statSync(path, { throwIfNoEntry: false })?.isFile())
      throw usageError(`--${name}: there is no file ${brief(path, 500)}`);
  }
  const read = (name: keyof typeof RUN_OPTIONS, parse: (option: string, text: string) => number) => {
    const text = options[name];
    const value = typeof text === 'string' ? parse(`--${name}`, text) : undefined;
    if (value === 0) throw usageError(`--${name}: expected more than 0`);
    return value;
  };
  return {
    command: agent,
    allow: (options.allow ?? []).flatMap((list) => list.split(',')).map(parseKind),
    taskFile: tasks,
    featureFile: features,
    goal,
    verify,
    verifyTimeoutMs: read('verify-time', parseTimeLimit) ?? 600_000,
    maxCostUsd: read('max-cost', parseDollars),
    resetBudget: options['reset-budget'] === true,
    acceptRemovals: options['accept-removals'] === true,
    maxRounds: read('max-rounds', parseCount),
    maxSteps: read('max-steps', parseCount),
    timeoutMs: read('round-time', parseTimeLimit),
  };
}

function parseKind(text: string): CallKind {
  const kind = CALL_KINDS.find((known) => known === text.trim());
  if (kind) return kind;
  throw usageError(`--allow: "${brief(text, 80)}" is not one of ${CALL_KINDS.join(', ')}`);
}

function parseDollars(option: string, text: string): number {
  if (/^(\d{1,9}(\.\d+)?|\.\d+)$/.test(text.trim())) return Number(text);
  throw usageError(`${option}: expected US dollars, such as 5 or 0.50, and got "${brief(text, 80)}"`);
}

function parseTimeLimit(option: string, text: string): number {
  const ms = parseDuration(option, text);
  if (ms > MAX_TIMER_MS) throw usageError(`${option}: expected 24 days at most`);
  return ms;
}
