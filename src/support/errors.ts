import { toJson } from './json.js';
import { redact } from './redact.js';

/** What went wrong, as a value to branch on. */
export type ErrorCode =
  | 'invalid_option'
  | 'unknown_session'
  | 'session_exists'
  | 'not_pending'
  | 'wrong_agent'
  | 'outcome_unknown'
  | 'conflict'
  | 'damaged_journal'
  | 'unsupported_version'
  | 'timeout'
  | 'stopped'
  | 'retry_later'
  | 'invalid_reply';

/** Every error that this library raises itself. Test `code`: unlike `instanceof`, it works across duplicate installs. */
export class LoopwrightError extends Error {
  override name = 'LoopwrightError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** The refusal of stored data that a later release wrote. */
export function newerFormat(subject: string, found: number, known: number): LoopwrightError {
  const message = `${subject} has format version ${found}, and this loopwright reads up to version ${known}`;
  return new LoopwrightError('unsupported_version', `${message}. Upgrade loopwright`);
}

/** Unlike `instanceof`, this also knows an error of another realm, as Node's own are inside Jest's sandbox. */
export function isError(value: unknown): value is Error {
  return value instanceof Error || /^\[object (?:Error|DOMException)]$/.test(Object.prototype.toString.call(value));
}

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return isError(error) && 'code' in error && error.code === code;
}

const MAX_CAUSES = 4;

/** Any thrown value and its causes as well-formed text, with keys and tokens masked. Never throws. */
export function describeError(error: unknown): string {
  const messages: string[] = [];
  try {
    let link = error;
    for (let depth = 0; depth <= MAX_CAUSES && link !== undefined; depth++) {
      const message = messageOf(link);
      if (!messages.some((earlier) => earlier.includes(message))) messages.push(message);
      link = isError(link) ? link.cause : undefined;
    }
  } catch {
    // A cycle or a throwing getter: what was read so far is all there is to say.
  }
  return redact(messages.join(': ').trim() || 'Unknown error').toWellFormed();
}

function messageOf(error: unknown): string {
  if (typeof error !== 'object' || error === null) return String(error);
  const { message, statusCode } = error as { message?: unknown; statusCode?: unknown };
  if (typeof message === 'string' && message !== '') {
    // The AI SDK's message can be as bare as "Not Found".
    return typeof statusCode === 'number' && !message.includes(`${statusCode}`)
      ? `${message} (HTTP ${statusCode})`
      : message;
  }
  return isError(error) ? error.name : JSON.stringify(toJson(error));
}

export function toError(thrown: unknown): Error {
  return isError(thrown) ? thrown : new Error(describeError(thrown), { cause: thrown });
}
