import { act } from './act.js';
import type { ActiveRun } from './active-run.js';
import { checkAnswer, checkWrapUp } from './answer.js';
import { checkMessage } from './before-run.js';
import { afterWrapUp, checkBeforeModel, checkBeforeTools } from './limits.js';
import { hasAnswers, takeAnswers } from './posts.js';
import { type Outcome, stopped } from './result.js';
import { think } from './think.js';

/**
 * The loop. What comes next is read from the session's state and never held here, so a resumed run enters it
 * exactly where the last one left. An abort, the deadline or a failing store leaves it by throwing.
 */
export async function iterate(run: ActiveRun): Promise<Outcome> {
  let outcome = afterWrapUp(run, undefined);
  while (!outcome) {
    run.scope.throwIfAborted();
    const { calls, answer, halt } = run.state.run;
    if (halt) return stopped(halt);
    if (calls && hasAnswers(run)) {
      // Somebody has decided on a call, or given its result.
      await takeAnswers(run);
    } else if (calls) {
      // Act, and observe: run the reply's calls, and record each result.
      outcome = (await checkBeforeTools(run)) ?? (await act(run));
    } else if (run.state.unchecked) {
      // A message joins the history only once the hooks have passed it.
      outcome = await checkMessage(run);
    } else if (answer) {
      // The agent declares itself done: accept that, or send it back to work.
      outcome = await checkAnswer(run, answer);
    } else {
      // Think: ask the model for its next reply.
      outcome = (await checkBeforeModel(run)) ?? (await think(run));
    }
    outcome = afterWrapUp(run, outcome);
  }
  const { wrapUp } = run.state.run;
  return wrapUp?.answered ? checkWrapUp(run, wrapUp.stop, outcome) : outcome;
}
