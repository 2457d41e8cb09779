import type { CallResult, RunFact } from '../journal/entry.js';
import { abandonedResult, UNDER_WAY } from '../journal/results.js';
import { type OpenCall, openCalls } from '../journal/run-state.js';
import { childOf, uncountedUsage, waitingIn } from '../sessions/tree.js';
import type { ActiveRun } from './active-run.js';
import { unfinishedChildResult } from './child-result.js';
import { observe, resultFact } from './observe.js';
import type { LoopConfig } from './options.js';
import { postedResult } from './posts.js';
import { failed } from './result.js';

/** Gives a result to every call that still lacks one, so that the history can be sent. */
export function closeOpenCalls(run: ActiveRun, why: string): void {
  for (const call of openCalls(run.state.run)) observe(run, call.part, closingResult(run, call, why));
}

/**
 * What ends an unfinished run that a new message follows. A job that is under way is left to go on. A wrap-up's answer
 * is withheld if its check has not ended.
 */
export function supersedingFacts(run: ActiveRun, { verifiers }: LoopConfig): RunFact[] {
  const { wrapUp, halt } = run.state.run;
  const isUnchecked = wrapUp?.answered && !halt && verifiers.length > 0;
  const withheld: RunFact[] = isUnchecked ? [{ type: 'hook', hook: 'verify', stop: wrapUp.stop }] : [];
  const results = openCalls(run.state.run).map((call) => {
    const isJob = waitingIn(run, [call]).some(({ needs }) => needs === 'result');
    return resultFact(run, call.part, isJob ? UNDER_WAY : closingResult(run, call, 'a new message came first'));
  });
  const { ending } = failed('superseded', 'A new message took the session over');
  return [...childUsageFacts(run), ...results, ...withheld, { type: 'end', ending, interrupted: true }];
}

/** Counts what the run's children spent just before a crash. */
export function childUsageFacts({ state, children }: ActiveRun): RunFact[] {
  return [...(children ?? [])].flatMap(([child, tree]) => {
    const usage = uncountedUsage(state, tree);
    return usage ? [{ type: 'usage', usage, child }] : [];
  });
}

function closingResult(run: ActiveRun, call: OpenCall, why: string): CallResult {
  const child = childOf(run, call);
  if (child) return unfinishedChildResult(call.part.name, child, 'run-ended', why);
  // There is no time for `afterCall` now, so a result that it has to see is left to be told later.
  const posted = postedResult(run.state, call);
  const isUnseen = posted?.cause === 'resolved' && run.config.hooks.afterCall.length > 0;
  return posted && !isUnseen ? posted : abandonedResult(call, why);
}
