import type { PendingCall } from '../journal/ending.js';
import type { CallResult } from '../journal/entry.js';
import type { ActiveRun } from '../loop/active-run.js';
import { asText } from '../support/json.js';
import { clip } from '../support/text.js';
import type { CallVerdict, ValidCall } from './policy.js';

const MAX_CALLS_TOLD = 20;
const MAX_INPUT_CHARS = 1000;

const BLIND_REPEAT: CallResult = {
  status: 'denied',
  output:
    'Not run: an equal call has an unknown outcome, and may already have happened. Check with another call, or ask the user.',
  cause: 'blind-repeat',
};

/** Denies a call that repeats one whose outcome is unknown, unless a check has run or the user has written since. */
export function denyBlindRepeat({ state }: ActiveRun, { call, tool }: ValidCall): CallVerdict {
  const equals = tool.idempotent ? undefined : state.unknown.equalTo(call.part);
  return equals?.blind && equals.calls.length > 0 ? BLIND_REPEAT : undefined;
}

/** For a model whose prompt no longer shows these calls. */
export function unknownCallsNote(calls: readonly PendingCall[]): string {
  return (
    'The outcome of these earlier calls is unknown. Each may have happened, or may still be running. ' +
    `Check before you repeat one.\n${describeCalls(calls)}`
  );
}

export function describeCalls(calls: readonly PendingCall[]): string {
  const lines = calls
    .slice(-MAX_CALLS_TOLD)
    .map(({ name, input }) => `- ${name} ${clip(asText(input), MAX_INPUT_CHARS)}`);
  if (calls.length > MAX_CALLS_TOLD) lines.push(`- and ${calls.length - MAX_CALLS_TOLD} older ones`);
  return lines.join('\n');
}
