import { LoopwrightError } from './errors.js';
import { MAX_CHARS } from './json.js';

const MAX_PARTS = 10_000;

/** The retryable error for a reply that cannot be used. */
export function invalidReply(problem: string): LoopwrightError {
  return new LoopwrightError('invalid_reply', `The model's reply ${problem}`);
}

/** What is wrong with a reply of this size, whole or so far, if anything. */
export function sizeProblem(parts: number, chars: number): string | undefined {
  if (parts > MAX_PARTS) return `has more than ${MAX_PARTS} parts`;
  return chars > MAX_CHARS ? `has more than ${MAX_CHARS} characters of text and files` : undefined;
}
