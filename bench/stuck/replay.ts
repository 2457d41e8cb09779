import { ExecutionLoop, maxIterations, type StopCondition, timeoutMs, tool } from '../../src/index.js';
import { type ScriptStep, scriptedModel } from '../../src/testing/index.js';
import type { RecordedCall, RecordedRun, RecordedStep } from './runs.js';

export interface Replayed {
  /** The recorded steps that were never executed. */
  readonly skipped: number;
  readonly nudged: boolean;
}

/**
 * Plays a recorded run through a real loop, with no limit on its iterations or time. The model ignores nudges.
 * Each message from the user begins a new run.
 */
export async function replay({ id, steps }: RecordedRun, stopWhen: readonly StopCondition[]): Promise<Replayed> {
  const recorded = new Map<string, RecordedCall>();
  let played = 0;
  let runBeganAt = 0;
  let nudged = false;

  const nextReply = (): ScriptStep => {
    const step: RecordedStep | undefined = steps[played];
    if (!step || (step.user && played > runBeganAt)) return 'Done.';
    played++;
    const calls = step.calls.map((call) => {
      const callId = `call-${recorded.size}`;
      recorded.set(callId, call);
      return { id: callId, call: call.name, input: call.input };
    });
    return calls.length > 0 ? { calls, text: step.text } : { text: step.text?.trim() || '…', finish: 'continue' };
  };

  const playback = tool({
    input: { type: 'object' },
    execute: (_input, { callId }) => {
      const { output, isError } = recorded.get(callId) as RecordedCall;
      if (isError) throw new Error(output);
      return output;
    },
  });
  const loop = new ExecutionLoop({
    model: scriptedModel(nextReply),
    tools: Object.fromEntries(steps.flatMap(({ calls }) => calls.map(({ name }) => [name, playback]))),
    stopWhen: [maxIterations(Infinity), timeoutMs(Infinity), ...stopWhen],
  });
  loop.on('nudge', () => {
    nudged = true;
  });

  while (played < steps.length) {
    runBeganAt = played;
    const result = await loop.run('Do the task.');
    if (result.status === 'stopped') break;
    if (result.status !== 'completed') throw new Error(`The replay of ${id} ended as ${result.reason}`);
  }
  return { skipped: steps.length - played, nudged };
}
