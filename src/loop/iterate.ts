import { act } from './act.js';
import type { ActiveRun } from './active-run.js';
import { judge } from './answer.js';
import { afterWrapUp, checkBeforeModel, checkBeforeTools } from './limits.js';
import { takeAnswers } from './posts.js';
import type { Outcome } from './result.js';
import { think } from './think.js';

/**
 * The loop. What comes next is read from the session's state and never held here, so a resumed run enters it
 * exactly where the last one left. An abort, the deadline or a failing store leaves it by throwing.
 */
export async function iterate(run: ActiveRun): Promise<Outcome> {
  let outcome = afterWrapUp(run, undefined);
  while (!outcome) {
    run.scope.throwIfAborted();
    const { calls, answer } = run.state.run;
    if (calls) {
      // Act, and observe: run the reply's calls, and record each result.
      if (!takeAnswers(run)) outcome = (await checkBeforeTools(run)) ?? (await act(run));
    } else if (answer) {
      // The agent declares itself done: accept that, or send it back to work.
      outcome = await judge(run, answer);
    } else {
      // Think: ask the model for its next reply.
      outcome = (await checkBeforeModel(run)) ?? (await think(run));
    }
    outcome = afterWrapUp(run, outcome);
  }
  return outcome;
}
