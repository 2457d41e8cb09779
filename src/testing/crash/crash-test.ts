import * as z from 'zod/mini';
import { callback, checkOptions } from '../../support/options.js';
import { printable } from '../../support/text.js';
import type { CrashPoint } from './crashing-store.js';
import { changes, type Finding, failedCheck, failureOf, findProblems } from './findings.js';
import { type Outcome, outcomeOf } from './outcome.js';
import { type CrashScenario, runScenario, type Scenario } from './scenario.js';

/** Something that went wrong after one crash. */
export interface CrashProblem extends CrashPoint, Finding {
  /** What the write held, such as `result of send_email`. */
  readonly writing: string;
}

const MAX_SHOWN = 5;

/** What `crashTest` rejects with when the agent does not survive every crash. */
export class CrashTestError extends Error {
  override name = 'CrashTestError';
  /** Everything that went wrong. Each problem names the write at which the agent crashed. */
  readonly problems: readonly CrashProblem[];

  constructor(problems: readonly CrashProblem[], crashes: number) {
    const failed = new Set(problems.map(({ when, write }) => when + write)).size;
    const seen = new Set<string>();
    const distinct = problems.filter(({ message }) => !seen.has(message) && seen.add(message));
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
 * Checks that an agent survives a crash at every journal write. It resolves to the number of `crashes`, and how many of
 * them left a call `unknown`. It rejects with a `CrashTestError` if the agent does not survive.
 *
 * It first runs the scenario twice without a crash, and refuses one that fails, varies or stops before its first call.
 * Then it kills the agent just before and just after each write in turn, starts a new one on the same journals, and
 * delivers the message again. The writes include those of subagents, and each decision or result that you post. `setUp`
 * runs each time, and what it creates survives the crash.
 *
 * These differences are right, and are not reported:
 *
 * - A crash can lose a reply, so that the model is asked again. The lost reply is given again, so an ordinary script
 *   works. For subagents that run side by side, use a function as the script, since their order may change.
 * - An `idempotent` call that runs again may give another output, such as "already done", but not another status. If it
 *   fails without a crash too, it counts as `unknown`.
 * - A crash around any other call leaves it `unknown`, and the agent may then take another path. Only repeated effects,
 *   failures and `check` count in that case. To test that path, script the model as a function that reads the last
 *   result, and assert in `check` that the work was done once.
 *
 * At the crash, signals abort and listeners hear nothing more. The next process starts when the tools in flight have
 * settled, or after 5 seconds or their own `timeoutMs`. Each run has one crash, which is always at a write and never
 * inside a tool. A scenario runs under no driver.
 *
 * A subagent from `asTool` is tested like its parent, at any depth. Create its loop and its model inside `agent`. If
 * your own tool calls a subagent's `execute`, only that tool is watched.
 */
export async function crashTest<Context = unknown, Output = string>(
  setUp: () => CrashScenario<Context, Output> | Promise<CrashScenario<Context, Output>>,
): Promise<{ crashes: number; unknown: number }> {
  checkOptions('crashTest: setUp', callback, setUp);
  const play = async (point?: CrashPoint, clean?: Outcome): Promise<Outcome> => {
    const scenario = (await setUp()) as Scenario;
    checkOptions('crashTest', scenarioSchema, scenario);
    return outcomeOf(await runScenario(scenario, point), clean);
  };

  const clean = await play();
  const flaw = failureOf(clean) ?? neverActs(clean) ?? (await failedCheck(clean));
  if (flaw) throw new Error(`crashTest: even without a crash, ${flaw}`);
  const [variation] = changes(clean, await play());
  if (variation) {
    throw new Error(
      `crashTest: two runs without a crash differ: ${variation.message}. Create the model and the world inside ` +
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
    for (const finding of await findProblems(clean, outcome)) problems.push({ ...point, writing, ...finding });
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
