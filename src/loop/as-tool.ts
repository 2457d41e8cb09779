import * as z from 'zod/mini';
import { childId } from '../journal/keys.js';
import { LoopwrightError } from '../support/errors.js';
import { asText } from '../support/json.js';
import { misuse, text } from '../support/options.js';
import { type Executing, type Tool, type ToolBehaviour, type ToolCall, tool } from '../tool/tool.js';
import { CALLER, type Caller } from './call-tool.js';
import { runChild, SUBAGENT } from './child.js';
import type { LoopCore } from './core.js';

/** Options of `asTool`: those of a tool, less the ones that would run the whole inner loop again. */
export type AsToolOptions<Context> = Omit<ToolBehaviour<{ task: string }, Context>, 'execute' | 'retry'>;

/** A loop as a tool. */
export type Subagent<Context> = Tool<{ task: string }, Context> &
  Executing<{ task: string }, Context> & { /** For types alone. */ readonly subagent?: never };

export function loopAsTool<Context>(inner: LoopCore, options: AsToolOptions<Context>): Subagent<Context> {
  const execute = ({ task }: { task: string }, call: ToolCall): Promise<unknown> => callFromTool(inner, task, call);
  return tool({
    ...options,
    input: z.object({ task: text.check(z.describe('The whole task, with all that is needed to do it')) }),
    execute: Object.assign(execute, { [SUBAGENT]: inner }),
  });
}

/** The host's own tool calls the subagent. The code around that call cannot be resumed, so the child cannot pause. */
async function callFromTool(inner: LoopCore, task: string, call: ToolCall): Promise<unknown> {
  const caller = (call as { [CALLER]?: Caller })[CALLER];
  if (!caller) throw misuse('asTool: execute', 'expected the `call` that a loop gave to a tool');
  const { run, open } = caller;
  const { part } = open;
  const sessionId = childId(run.sessionId, `${call.idempotencyKey}:${caller.children++}`);
  const { context, signal } = call;
  const ref = { sessionId, messageId: 'task' };
  // The session may have been stopped or deleted since the tool began.
  if (run.durable) await run.journal.poll();
  signal.throwIfAborted();
  const retry = call.attempt > 1;
  const result = await runChild(run, { inner, part, ref, task, context, signal, known: true, retry, isInTool: true });
  if (result?.unknown) open.leftUnknown = [...(open.leftUnknown ?? []), ...result.unknown];
  run.children?.delete(sessionId);
  if (result?.status === 'ok') return result.output;
  if (result?.status === 'error') throw new Error(result.detail ?? asText(result.output));
  const problem = result?.detail ?? "The subagent paused, which it can do only as one of the loop's own tools";
  throw new LoopwrightError('outcome_unknown', problem);
}
