import * as z from 'zod/mini';
import type { PendingCall } from '../journal/ending.js';
import type { CallResult, ResultCause } from '../journal/entry.js';
import { deepFreeze } from '../support/json.js';
import { maskError } from '../support/mask-error.js';
import { readOutput } from '../tool/output.js';
import type { ActiveRun } from './active-run.js';
import { configOfJob } from './handoff.js';
import { askHook, isStop, recordStop } from './hooks.js';

const decisionSchema = z.strictObject({ output: z.optional(z.unknown()) }, 'expected { output } or { stop }');

/** The results that hold something from outside the loop, beside a tool's own. */
const FROM_OUTSIDE: readonly (ResultCause | undefined)[] = [
  undefined,
  'threw',
  'resolved',
  'child-ended',
  'unstorable',
];

/** A result as `afterCall` leaves it. One that a hook has not passed is withheld. Never rejects. */
export async function afterCall(run: ActiveRun, call: PendingCall, given: CallResult): Promise<CallResult> {
  if (!FROM_OUTSIDE.includes(given.cause)) return given;
  let result = given;
  const withheld = (why: string): CallResult => ({
    status: given.status === 'unknown' ? 'unknown' : 'error',
    output: `${call.name} ran, but its result was withheld: ${why}. Do not run it again for that.`,
    // A posted result stays so marked, which is what takes its post up.
    cause: given.cause === 'resolved' ? 'resolved' : 'withheld',
    unknown: given.unknown,
  });
  try {
    for (const hook of configOfJob(run, run.state.jobs?.get(call.callId)).hooks.afterCall) {
      // A hook must see all that is stored.
      const { status, files, whole } = result;
      const output = whole ?? result.output;
      const seen = deepFreeze({ ...call, status, output, files });
      const decision = await askHook(run, 'afterCall', decisionSchema, hook(seen, run.view()));
      if (isStop(decision)) {
        recordStop(run, 'afterCall', decision);
        return withheld('a hook stopped the run');
      }
      if (!decision || !('output' in decision)) continue;
      result = {
        ...result,
        files: undefined,
        whole: undefined,
        detail: undefined,
        ...readOutput(decision.output, run.config.maxResultChars),
      };
    }
    return result;
  } catch (error) {
    if (run.scope.aborted) return withheld('the run was interrupted');
    // The error may quote the result, so it goes to the host's listeners, and to neither the model nor the journal.
    const { sessionId, iteration } = run;
    run.publish({ type: 'hook-error', sessionId, iteration, hook: 'afterCall', error: maskError(error) });
    return withheld('a hook failed');
  }
}
