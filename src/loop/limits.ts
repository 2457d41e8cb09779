import type { Findings, Stop } from '../stop/monitor.js';
import type { Awaitable } from '../support/scope.js';
import { andThen } from '../support/scope.js';
import { yieldToEventLoop } from '../support/timer.js';
import type { ActiveRun } from './active-run.js';
import { closeOpenCalls } from './closing.js';
import { hasLateResults, tellLateResults } from './late-results.js';
import { HARD_LIMITS } from './options.js';
import { type Outcome, stopped } from './result.js';

/** A model and tools that never wait would otherwise keep timers, and so an abort, from ever firing. */
const YIELD_EVERY_ITERATIONS = 1000;

const WRAP_UP =
  'You have reached a limit and can call no more tools. Give your best answer now, and say what is left undone.';

/** Checks the conditions before a model call, and gives the model what it is due to be told. */
export function checkBeforeModel(run: ActiveRun): Awaitable<Outcome | undefined> {
  const { iterations } = run.state.run;
  const yields = iterations > 0 && iterations % YIELD_EVERY_ITERATIONS === 0;
  return andThen(yields ? yieldToEventLoop() : undefined, () => {
    if (run.requestedEnding) return { ending: run.requestedEnding };
    return andThen(hasLateResults(run) ? tellLateResults(run) : undefined, () => check(run, false));
  });
}

/** Checks the conditions before a batch of tools. */
export function checkBeforeTools(run: ActiveRun): Awaitable<Outcome | undefined> {
  return check(run, true);
}

function check(run: ActiveRun, callsAreOpen: boolean): Awaitable<Outcome | undefined> {
  return andThen(run.conditions.checkAll(), (findings) => {
    if (findings.stops.length > 0) return stopOrWrapUp(run, findings);
    if (!callsAreOpen) run.deliverSteering();
    run.conditions.nudge(findings, callsAreOpen);
    return undefined;
  });
}

function stopOrWrapUp(run: ActiveRun, { stops }: Findings): Outcome | undefined {
  const { wrapUp } = run.config;
  const isSoft = ({ reason }: Stop): boolean => wrapUp?.on?.includes(reason) ?? !HARD_LIMITS.includes(reason);
  const stop = stops[0] as Stop;
  if (!wrapUp || run.requestedEnding || !stops.every(isSoft)) return stopped(stop);
  if (run.state.run.wrapUp) return undefined;

  closeOpenCalls(run, `the run reached a limit (${stop.reason})`);
  run.deliverSteering();
  const text = (wrapUp.message ?? WRAP_UP).toWellFormed();
  run.record({ type: 'wrap-up', text, ...stop });
  run.publish({ type: 'nudge', sessionId: run.sessionId, iteration: run.iteration, source: 'wrap-up', text });
  return undefined;
}

/** The ending that a run has once its wrap-up call is over. That call failing does not change why the run ended. */
export function afterWrapUp(run: ActiveRun, outcome: Outcome | undefined): Outcome | undefined {
  const { wrapUp } = run.state.run;
  const over = wrapUp?.answered || outcome?.ending.status === 'failed';
  return wrapUp && over ? stopped(wrapUp.stop) : outcome;
}
