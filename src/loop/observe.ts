import type { CallResult, FactOf } from '../journal/entry.js';
import type { ToolCallPart } from '../model/message.js';
import { isRecall } from '../policies/recall.js';
import { clip } from '../support/text.js';
import { capped } from '../tool/output.js';
import type { ActiveRun } from './active-run.js';

/** Gives a call its one result. Every result of a live run passes through here, whether or not the tool ran. */
export function observe(run: ActiveRun, call: ToolCallPart, result: CallResult, durationMs: number = 0): void {
  const fact = resultFact(run, call, result);
  const { sessionId, iteration } = run;
  const { callId, status, output, files } = fact;
  run.record(fact);
  run.publish({ type: 'observe', sessionId, iteration, callId, name: call.name, status, output, files, durationMs });
}

export function resultFact(
  { config, durable }: ActiveRun,
  { id: callId, name }: ToolCallPart,
  result: CallResult,
): FactOf<'result'> {
  const { status, output, files, cause, detail, inDoubt, unknown } = result;
  const tool = config.tools.get(name);
  const polling = tool?.polling || undefined;
  const final = (tool?.final && status === 'ok' && cause !== 'under-way') || undefined;
  if (!cause && !unknown && !files && !polling && !final && !result.whole)
    return { type: 'result', callId, status, output };

  // What a tool returned was capped as it was read. Any other result may quote an error or a post of any length.
  const isCapped = !cause || cause === 'cached' || result.whole !== undefined;
  const { output: short, whole } = isCapped ? result : capped(output, config.maxResultChars);
  // A run that is not stored would hold the whole in memory, where only `recall` has a use for it.
  const keepsWhole = whole !== undefined && (durable || [...config.tools.values()].some(isRecall));
  return {
    type: 'result',
    callId,
    status,
    output: typeof short === 'string' ? short.toWellFormed() : short,
    whole: keepsWhole ? whole.toWellFormed() : undefined,
    files,
    cause,
    detail: detail && clip(detail, config.maxResultChars),
    polling,
    final,
    inDoubt,
    unknown,
  };
}
