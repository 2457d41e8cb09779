import type { FactOf, NoteSource } from '../journal/entry.js';
import type { RetryEvent } from '../retry/retry-policy.js';
import { maskError } from '../support/mask-error.js';
import type { ActiveRun } from './active-run.js';

/** Appends a message from the loop to the model. */
export function tell(
  run: ActiveRun,
  source: NoteSource,
  note: string,
  more?: Pick<FactOf<'note'>, 'callId' | 'detail' | 'unknown' | 'earlier' | 'whole'>,
): void {
  const text = note.toWellFormed();
  run.record({ type: 'note', source, text, ...more });
  run.publish({ type: 'nudge', sessionId: run.sessionId, iteration: run.iteration, source, text });
}

/** Tells the listeners that an attempt of the model, or of the tool of `call`, failed and another follows. */
export function publishRetry(
  run: ActiveRun,
  { attempt, delayMs, error }: Omit<RetryEvent, 'type'>,
  call?: { readonly callId: string; readonly name: string },
): void {
  const { sessionId, iteration } = run;
  run.publish({ type: 'retry', sessionId, iteration, call, attempt, delayMs, error: maskError(error) });
}
