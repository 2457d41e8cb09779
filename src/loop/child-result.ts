import type { PendingCall } from '../journal/ending.js';
import type { CallResult, ResultCause } from '../journal/entry.js';
import { unknownResult } from '../journal/results.js';
import { describeCalls } from '../policies/repeat-guard.js';
import { type SessionTree, unknownIn, waitingIn } from '../sessions/tree.js';
import type { LoopConfig } from './options.js';

/** Adds the calls that a child left unknown to its parent's result, and to its text, which the parent's model reads. */
export function withUnknownCalls(result: CallResult, child: SessionTree): CallResult {
  const unknown: PendingCall[] = unknownIn(child, true, true);
  if (unknown.length === 0) return result;
  const note = `\n\nThe outcome of these calls of its own is unknown:\n${describeCalls(unknown)}`;
  return { ...result, unknown, output: typeof result.output === 'string' ? result.output + note : result.output };
}

/**
 * The result of a call whose child ended without an answer. If the child has run a tool, an equal call goes on in the
 * same child. Without the child's `tools`, any of them may have had an effect.
 */
export function unfinishedChildResult(
  name: string,
  child: SessionTree,
  cause: ResultCause,
  why: string,
  tools?: LoopConfig['tools'],
): CallResult {
  const { prompt, run } = child.state;
  const ran = [
    ...prompt.messages.flatMap((one) =>
      one.role === 'tool' && !['denied', 'skipped'].includes(one.status) ? one.name : [],
    ),
    ...(run.calls ?? []).flatMap(({ part, attempts }) => (attempts > 0 ? part.name : [])),
  ];
  const isHarmless = (tool: string): boolean =>
    tools !== undefined && (tools.get(tool)?.idempotent ?? !tools.has(tool));
  if (prompt.compactedCount > 0 || !ran.every(isHarmless))
    return withUnknownCalls(unknownResult(name, cause, why), child);

  if (cause === 'child-ended') {
    const result = { status: 'error', output: `${name} failed: ${why}`, cause, detail: why } as const;
    return withUnknownCalls({ ...result, inDoubt: ran.length > 0 || undefined }, child);
  }
  return waitingIn(child).some(({ needs }) => needs === 'decision')
    ? { status: 'denied', output: `Not finished: a call of its own was not approved, and ${why}.`, cause }
    : { status: 'skipped', output: `Not finished: ${why}.`, cause, inDoubt: ran.length > 0 || undefined };
}
