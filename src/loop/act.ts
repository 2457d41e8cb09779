import type { PendingCall } from '../journal/entry.js';
import type { ActiveRun } from './active-run.js';
import { admit, type ReadyCall } from './admit.js';
import { callTool } from './call-tool.js';
import type { Outcome } from './result.js';

/** Runs the open calls of the latest reply, and observes each result as it comes. Pauses if any needs approval. */
export async function act(run: ActiveRun): Promise<Outcome | undefined> {
  const calls = run.state.run.calls ?? [];

  // An exclusive call is a stage of its own. Stages run in order, and none passes one that waits for a person.
  const stages: ReadyCall[][] = [];
  let stage: ReadyCall[] = [];
  let waiting = false;
  let held = false;
  let afterExclusive = false;
  for (const call of calls) {
    if (call.result) continue;
    const ready = await admit(run, call);
    if (call.result) continue;
    const exclusive = run.config.tools.get(call.part.name)?.exclusive === true;
    if (exclusive || afterExclusive || stages.length === 0) {
      held ||= waiting;
      stage = [];
      stages.push(stage);
    }
    afterExclusive = exclusive;
    if (!ready) waiting = true;
    else if (!held) stage.push(ready);
  }
  for (const ready of stages) await runTogether(run, ready);

  if (!waiting) return undefined;
  const pending = calls
    .filter(({ approval, result }) => approval === 'asked' && !result)
    .map(({ part }): PendingCall => ({ callId: part.id, name: part.name, input: part.input }));
  return { ending: { status: 'paused', reason: 'approval', pending } };
}

async function runTogether(run: ActiveRun, calls: readonly ReadyCall[]): Promise<void> {
  const remaining = calls.values();
  const work = async (): Promise<void> => {
    for (const call of remaining) if (!run.scope.aborted) await callTool(run, call);
  };
  const workers = Math.min(run.config.concurrency, calls.length);
  await (workers === 1 ? work() : Promise.all(Array.from({ length: workers }, work)));
  run.scope.throwIfAborted();
}
