import * as z from 'zod/mini';
import { callback, checkOptions } from '../support/options.js';
import { printable } from '../support/text.js';
import type { CrashPoint } from './crash-disk.js';
import { type Outcome, outcomeOf } from './crash-outcome.js';
import { type CrashScenario, playTrial, type Scenario } from './crash-trial.js';
import { changes, type Finding, failedCheck, failureOf, judge } from './crash-verdict.js';

/** Something that went wrong after one crash. */
export interface CrashProblem extends CrashPoint, Finding {
  /** What the write held, such as `result of send_email`. */
  readonly writing: string;
}

const MAX_SHOWN = 5;

/** What `crashTest` rejects with when the agent does not survive every crash. */
export class CrashTestError extends Error {
  override name = 'CrashTestError';
  readonly problems: readonly CrashProblem[];

  constructor(problems: readonly CrashProblem[], crashes: number) {
    const failed = new Set(problems.map(({ when, write }) => when + write)).size;
    const distinct = problems.filter((one, at) => problems.findIndex(({ message }) => message === one.message) === at);
    const lines = distinct
      .slice(0, MAX_SHOWN)
      .map(({ when, write, writing, message }) => `- Crash ${when} write ${write} (${writing}): ${message}`);
    if (distinct.length > MAX_SHOWN) lines.push(`- and ${distinct.length - MAX_SHOWN} more, in \`problems\``);
    super([`The agent did not survive ${failed} of ${crashes} crashes`, ...lines].join('\n'));
    this.problems = problems;
  }
}

const scenarioSchema = z.strictObject({
  agent: callback,
  messages: z.array(z.unknown()).check(z.minLength(1)),
  world: callback,
  context: z.optional(callback),
  listen: z.optional(callback),
  approve: z.optional(callback),
  resolve: z.optional(callback),
  volatile: z.optional(z.array(z.string())),
  check: z.optional(callback),
});

/**
 * Kills an agent before and after each journal write in turn, its subagents' and its posts too, resumes it in a new process, and compares the outcome
 * with that of a run without a crash. `setUp` makes a fresh world for each trial. Rejects with a `CrashTestError`, or
 * resolves to the number of crashes and how many of them left a call `unknown`.
 */
export async function crashTest<Context = unknown, Output = string>(
  setUp: () => CrashScenario<Context, Output> | Promise<CrashScenario<Context, Output>>,
): Promise<{ crashes: number; unknown: number }> {
  checkOptions('crashTest: setUp', callback, setUp);
  const play = async (point?: CrashPoint, clean?: Outcome): Promise<Outcome> => {
    const scenario = (await setUp()) as Scenario;
    checkOptions('crashTest', scenarioSchema, scenario);
    return outcomeOf(await playTrial(scenario, point), clean);
  };

  const clean = await play();
  const unfit = failureOf(clean) ?? neverActs(clean) ?? (await failedCheck(clean));
  if (unfit) throw new Error(`crashTest: even without a crash, ${unfit}`);
  const [unsteady] = changes(clean, await play());
  if (unsteady) {
    throw new Error(
      `crashTest: two runs without a crash differ: ${unsteady.message}. Create the model and the world inside ` +
        'setUp, keep times and random values out of `world`, and list the tools that return them in `volatile`',
    );
  }

  const problems: CrashProblem[] = [];
  const report = { crashes: 0, unknown: 0 };
  for (let n = 0; ; n++) {
    const point: CrashPoint = { when: n % 2 ? 'after' : 'before', write: Math.floor(n / 2) + 1 };
    const outcome = await play(point, clean);
    if (!outcome.crash) break;
    report.crashes++;
    if (outcome.unknown.length > 0) report.unknown++;
    const writing = describeWrite(outcome);
    for (const finding of await judge(clean, outcome)) problems.push({ ...point, writing, ...finding });
  }
  if (problems.length > 0) throw new CrashTestError(problems, report.crashes);
  return report;
}

/** A scenario that a limit stops before any of its calls would pass, and show nothing. */
function neverActs({ calls, results }: Outcome): string | undefined {
  const stop = results.find((result) => result.status === 'stopped');
  if (!stop || calls.length === 0 || calls.some(({ status }) => status !== 'skipped')) return undefined;
  return `no tool runs, since the run stops as ${printable(`${stop.reason}: ${stop.detail}`)}`;
}

function describeWrite({ crash, calls }: Outcome): string {
  const labels = crash?.entries.map((entry) => {
    const call =
      'callId' in entry &&
      calls.find(({ sessionId, callId }) => sessionId === crash.sessionId && callId === entry.callId);
    return call ? `${entry.type} of ${printable(call.name)}` : entry.type;
  });
  const caller = calls.find(({ childId }) => childId !== undefined && childId === crash?.sessionId);
  return [...new Set(labels)].join(', ') + (caller ? `, in ${printable(caller.name)}` : '');
}
