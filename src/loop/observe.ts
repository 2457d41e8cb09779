import type { CallResult } from '../journal/entry.js';
import { abandonedResult } from '../journal/run-state.js';
import type { ToolCallPart } from '../model/message.js';
import { clip } from '../support/text.js';
import type { ActiveRun } from './active-run.js';

/** Gives a call its one result. Every result passes through here, whether or not the tool ran. */
export function observe(run: ActiveRun, call: ToolCallPart, result: CallResult, durationMs: number = 0): void {
  const { id: callId, name } = call;
  const { status, files, inDoubt } = result;
  const { sessionId, iteration, config } = run;
  // A tool's own output was capped as it was read. What is left are the loop's texts, which may quote an error.
  const isOurs = status !== 'ok' && typeof result.output === 'string';
  const output = isOurs ? clip(result.output as string, config.maxResultChars).toWellFormed() : result.output;
  const polling = config.tools.get(name)?.polling || undefined;
  run.record({ type: 'result', callId, status, output, files, polling, inDoubt });
  run.publish({ type: 'observe', sessionId, iteration, callId, name, status, output, files, durationMs });
}

/** Gives a result to every call that still lacks one, so that the history can be sent. */
export function closeOpenCalls(run: ActiveRun, cause: string): void {
  for (const call of run.state.run.calls ?? []) {
    if (!call.result) observe(run, call.part, abandonedResult(call, cause));
  }
}
