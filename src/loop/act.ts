import { type OpenCall, openCalls } from '../journal/run-state.js';
import type { ValidCall } from '../policies/policy.js';
import { isAnswered, pauseOf } from '../sessions/due.js';
import type { ActiveRun } from './active-run.js';
import { admit } from './admit.js';
import { callTool } from './call-tool.js';
import { hasAnswers } from './posts.js';
import type { Outcome } from './result.js';

/** Calls that may run together. An exclusive call is a stage of its own. */
interface Stage {
  readonly calls: OpenCall[];
  readonly ready: ValidCall[];
}

/** Runs the open calls of the latest reply, and observes each result as it comes. Pauses if any of them waits. */
export async function act(run: ActiveRun): Promise<Outcome | undefined> {
  const { state } = run;
  const calls = openCalls(state.run);
  const stages: Stage[] = [];
  let afterExclusive = true;
  let isAnyPutOff = false;
  for (const call of calls) {
    const admitted = await admit(run, call);
    if (state.run.halt) return undefined;
    // A slow hook's decision on one call should not be lost in a crash while it decides on the next.
    if (run.config.hooks.beforeCall.length > 0 && (call.result || call !== calls.at(-1))) void run.journal.trySave();
    if (call.result) continue;
    const exclusive = run.config.tools.get(call.part.name)?.exclusive === true;
    if (exclusive || afterExclusive) stages.push({ calls: [], ready: [] });
    afterExclusive = exclusive;
    const stage = stages.at(-1) as Stage;
    stage.calls.push(call);
    if (admitted === 'later') isAnyPutOff = true;
    else if (admitted) stage.ready.push(admitted);
  }

  for (const stage of stages) {
    await runTogether(run, stage.ready);
    // No stage passes one that waits.
    if (!stage.calls.some(isOpen)) continue;
    // What was put off is judged again only once another call has ended, or else this would never rest.
    return state.run.halt || (isAnyPutOff && (!calls.every(isOpen) || run.overBudget())) ? undefined : pause(run);
  }
  return undefined;
}

function isOpen({ result }: OpenCall): boolean {
  return !result;
}

async function runTogether(run: ActiveRun, calls: readonly ValidCall[]): Promise<void> {
  const remaining = calls.values();
  const work = async (): Promise<void> => {
    for (const call of remaining) if (!run.scope.aborted && !run.state.run.halt) await callTool(run, call);
  };
  const workers = Math.min(run.config.concurrency, calls.length);
  await (workers === 1 ? work() : Promise.all(Array.from({ length: workers }, work)));
  run.scope.throwIfAborted();
}

/** Pauses, unless an answer has come while the other calls ran. */
async function pause(run: ActiveRun): Promise<Outcome | undefined> {
  await run.journal.save();
  if (run.children) run.children = (await run.journal.reading(run.loop.journals.treeOf(run.state))).children;
  const goesOn = !run.requestedEnding && (hasAnswers(run) || isAnswered(run));
  return goesOn ? undefined : { ending: pauseOf(run) };
}
