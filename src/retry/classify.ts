import { hasCode } from '../support/errors.js';

/** What an error means for a retry. */
export interface Classification {
  /** Only `transient` and `rate-limit` errors are retried. */
  readonly kind: 'transient' | 'rate-limit' | 'quota' | 'context-overflow' | 'permanent';
  /** How long the server asked us to wait. */
  readonly retryAfterMs?: number;
  /** The request may have been carried out all the same, as after a timeout or a reset connection. */
  readonly outcomeUnknown?: boolean;
}

/** Reads an error from an SDK, `fetch` or a socket. One that it does not recognise is `transient`. */
export function classifyError(error: unknown): Classification {
  return { kind: 'transient', outcomeUnknown: hasCode(error, 'timeout') };
}
