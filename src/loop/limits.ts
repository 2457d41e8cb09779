import type { Findings, Stop } from '../stop/monitor.js';
import { isThenable } from '../support/scope.js';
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
export async function checkBeforeModel(run: ActiveRun): Promise<Outcome | undefined> {
  const { iterations } = run.state.run;
  if (iterations > 0 && iterations % YIELD_EVERY_ITERATIONS === 0) await yieldToEventLoop();
  if (run.requestedEnding) return { ending: run.requestedEnding };
  if (hasLateResults(run)) await tellLateResults(run);

  const checking = run.conditions.checkAll();
  const findings = isThenable(checking) ? await checking : checking;
  if (findings.stops.length > 0) return stopOrWrapUp(run, findings);

  run.deliverSteering();
  run.conditions.nudge(findings, false);
  return undefined;
}

/** Checks the conditions before a batch of tools. */
export async function checkBeforeTools(run: ActiveRun): Promise<Outcome | undefined> {
  const checking = run.conditions.checkAll();
  const findings = isThenable(checking) ? await checking : checking;
  if (findings.stops.length > 0) return stopOrWrapUp(run, findings);
  run.conditions.nudge(findings, true);
  return undefined;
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
