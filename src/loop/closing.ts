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

/** What withholds the answer of a run that is cut short before `verify` has passed it. */
export function withholdingFacts({ state }: ActiveRun, { verifiers }: LoopConfig, reason: string): RunFact[] {
  const { answer, wrapUp, halt } = state.run;
  const isUnchecked = (answer?.empty === false || wrapUp?.answered) && !halt && verifiers.length > 0;
  const stop = { reason, detail: 'The run ended before its answer was checked' };
  return isUnchecked ? [{ type: 'hook', hook: 'verify', stop }] : [];
}

/** What ends an unfinished run that a new message follows. A job that is under way is left to go on. */
export function supersedingFacts(run: ActiveRun, config: LoopConfig): RunFact[] {
  const results = openCalls(run.state.run).map((call) => {
    const isJob = waitingIn(run, [call]).some(({ needs }) => needs === 'result');
    return resultFact(run, call.part, isJob ? UNDER_WAY : closingResult(run, call, 'a new message came first'));
  });
  const { ending } = failed('superseded', 'A new message took the session over');
  const withheld = withholdingFacts(run, config, ending.reason);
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
