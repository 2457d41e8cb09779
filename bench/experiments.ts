// What is run. The jobs of one experiment take turns, each round in a fresh process.
import type { Job } from './harness/job.ts';
import type { ScenarioName } from './scenarios/index.ts';

export const PEERS: string[] = ['bare', 'pi', 'ai-sdk', 'openai-agents', 'langgraph', 'mastra'];

/** The frameworks that a guard is measured in, and their names in a table. */
export const GUARDED: Record<string, string> = {
  'ai-sdk': 'AI SDK',
  'openai-agents': 'OpenAI Agents',
  langchain: 'LangChain',
  pi: 'pi',
};

const SLOW: string[] = ['openai-agents', 'langgraph', 'mastra'];

/** How many runs a subject has at once. The slow peers would need minutes for 1,000. */
export function runsAtOnce(subject: string): number {
  return SLOW.includes(subject) ? 100 : 1000;
}

function jobs(scenario: ScenarioName, subjects: string[], sizes: number[], rounds: number): Job[] {
  return sizes.flatMap((size) => subjects.map((subject) => ({ scenario, subject, size, rounds })));
}

/** Several rounds of the two sides of a target, and one of each other subject. */
function sideBySide(
  scenario: ScenarioName,
  rival: string,
  rounds: number,
  sizes: (subject: string) => number[],
): Job[] {
  const others = PEERS.filter((peer) => peer !== rival);
  return [
    ...jobs(scenario, ['loopwright', rival], sizes(rival), rounds),
    ...others.flatMap((peer) => jobs(scenario, [peer], sizes(peer), 1)),
  ];
}

/** One of our own scenarios, at a usual size and ten times it. */
function tenfold(scenario: ScenarioName, size: number, subject: string = 'loopwright'): Job[] {
  return jobs(scenario, [subject], [size, size * 10], 3);
}

export const EXPERIMENTS: Record<string, Job[]> = {
  steps: sideBySide('steps', 'pi', 3, () => [10, 100, 1000]),
  'late-step': jobs('late-step', ['loopwright'], [10_000], 3),
  deltas: sideBySide('deltas', 'pi', 3, () => [10_000]),
  concurrent: sideBySide('concurrent', 'pi', 3, (subject) => [runsAtOnce(subject)]),
  heap: sideBySide('heap', 'pi', 1, (subject) => [runsAtOnce(subject)]),
  'file-store': jobs('durable', ['loopwright:file', 'pi:durable'], [100], 3),
  'sqlite-store': ['NORMAL', 'FULL'].flatMap((mode) =>
    jobs('durable', [`loopwright:sqlite-${mode}`, `langgraph:sqlite-${mode}`], [100], 3),
  ),
  'sqlite-at-once': jobs('durable-at-once', ['loopwright:sqlite-FULL', 'langgraph:sqlite-FULL'], [200], 3),
  import: [
    ...sideBySide('import', 'ai-sdk', 7, () => [1]),
    ...jobs('import-with-zod', ['loopwright', 'ai-sdk'], [1], 7),
  ],
  install: [...sideBySide('install', 'ai-sdk', 1, () => [1]), ...jobs('bundle', ['loopwright'], [1], 1)],

  'ai-sdk-model': [
    ...tenfold('steps', 100, 'loopwright:ai-sdk'),
    ...jobs('steps', ['ai-sdk:stream'], [100, 1000], 1),
    ...tenfold('deltas', 10_000, 'loopwright:ai-sdk'),
    ...jobs('deltas', ['ai-sdk'], [10_000], 1),
  ],
  'for-await': tenfold('deltas', 10_000, 'loopwright:for-await'),
  'object-result': tenfold('object-result', 100),
  'many-calls': tenfold('many-calls', 50),
  resume: tenfold('resume', 1000),
  'late-message': jobs('late-message', ['loopwright'], [1000], 1),
  list: [...tenfold('list', 1000, 'loopwright:file'), ...tenfold('list', 1000, 'loopwright:sqlite')],
  trigger: tenfold('trigger', 1000),
  testing: tenfold('testing', 100),
  mcp: [...tenfold('mcp-list', 100), ...tenfold('steps', 100, 'loopwright:mcp')],
  otel: tenfold('steps', 100, 'loopwright:otel'),
  workspace: tenfold('workspace', 100),
  config: tenfold('config', 10),
  plugin: tenfold('plugin', 1000),
  guards: [
    ...tenfold('guard', 100),
    ...jobs(
      'guard-in-host',
      Object.keys(GUARDED).map((host) => `loopwright:${host}`),
      [10, 100],
      1,
    ),
  ],
  'rate-limit': jobs('rate-limit', ['loopwright:bucket', 'loopwright:fixed', 'loopwright:sliding'], [500], 1),
  cold: jobs('cold', ['loopwright:file', 'loopwright:sqlite'], [100, 10_000], 1),
  'cold-message': ['cut', 'whole'].flatMap((prompt) =>
    jobs('cold-message', [`loopwright:${prompt}`, `langgraph:${prompt}`, `pi:${prompt}`], [10_000], 1),
  ),
  'many-sessions': jobs('many-sessions', ['loopwright:file', 'loopwright:sqlite'], [100_000], 1),
  screenshots: jobs('screenshots', ['loopwright:run', 'loopwright:start', 'loopwright:driver'], [600], 1),
  memory: [
    ...jobs('memory-runs', ['loopwright', 'loopwright:file'], [100_000], 1),
    ...jobs('memory-rounds', ['loopwright'], [10_000], 1),
  ],
};
