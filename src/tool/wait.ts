import * as z from 'zod/mini';
import type { CallOutcome, WaitTerms } from '../journal/entry.js';
import { describeError } from '../support/errors.js';
import { MAX_CHARS } from '../support/json.js';
import { checkOptions, misuse, text, time } from '../support/options.js';
import { readOutput } from './output.js';

/** What became of a call: what its tool would have returned, or why it failed. */
export type Resolution = { readonly output: unknown } | { readonly error: string };

/** Options of `call.wait`. */
export interface WaitOptions {
  /** When to stop waiting: a `Date`, or milliseconds since 1970. Default: never. */
  readonly expiresAt?: Date | number | undefined;
  /** The call's result if it expires. Default: its outcome is `unknown`. */
  readonly onExpiry?: Resolution | undefined;
}

/** What `call.wait` gives, for `execute` to return. */
export class Wait {
  readonly #terms: WaitTerms;

  /** @internal */
  constructor(options: WaitOptions = {}) {
    const { expiresAt, onExpiry } = checkOptions('call.wait', waitSchema, options);
    if (onExpiry !== undefined && expiresAt === undefined) throw misuse('call.wait', 'onExpiry: it needs an expiresAt');
    this.#terms = {
      expiresAt,
      onExpiry: onExpiry === undefined ? undefined : readResolution('call.wait: onExpiry', onExpiry),
    };
  }

  /** @internal */
  get terms(): WaitTerms {
    return this.#terms;
  }
}

const waitSchema = z.strictObject({ expiresAt: z.optional(time), onExpiry: z.optional(z.unknown()) });

const resolutionSchema = z.union(
  [
    z.strictObject({ error: text }),
    z.strictObject({ output: z.unknown() }).check(z.refine((given) => 'output' in given)),
  ],
  "expected { output } or { error: 'text' }",
);

/** Copies a resolution into JSON. An error's keys and tokens are masked, as those of a thrown one are. */
export function readResolution(owner: string, given: unknown): CallOutcome {
  const resolution = checkOptions(owner, resolutionSchema, given);
  if ('error' in resolution) return { error: describeError(resolution.error) };
  try {
    return readOutput(resolution.output, MAX_CHARS);
  } catch (error) {
    throw misuse(owner, `output: ${describeError(error)}`);
  }
}
