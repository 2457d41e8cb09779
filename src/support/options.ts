import * as z from 'zod/mini';
import english from 'zod/v4/locales/en.js';
import { LoopwrightError } from './errors.js';
import { MAX_CHARS } from './json.js';
import { isBlank, printable } from './text.js';
import { LATEST_DATE, MAX_TIMER_MS } from './timer.js';

const ENGLISH = english().localeError;

/** Parses a value. Use it in place of `schema.safeParse` wherever the issues are shown, since zod/mini has no wording. */
export function safeParse<Output>(schema: z.ZodMiniType<Output>, value: unknown): z.util.SafeParseResult<Output> {
  const parsed = schema.safeParse(value);
  // Parsed again, so that only a mistake pays for the wording.
  return parsed.success
    ? parsed
    : schema.safeParse(value, { error: (issue) => withKnownKeys(issue) ?? ENGLISH(issue) });
}

/** Parses a value, or throws an error that names each bad key. */
export function parse<Output>(schema: z.ZodMiniType<Output>, value: unknown): Output {
  const parsed = safeParse(schema, value);
  if (parsed.success) return parsed.data;
  throw new TypeError(describeIssues(parsed.error.issues));
}

/** Parses `options` with a zod schema, or throws an `invalid_option` error that names `owner` and each bad key. */
export function checkOptions<Output>(owner: string, schema: z.ZodMiniType<Output>, options: unknown): Output {
  const parsed = safeParse(schema, options);
  if (parsed.success) return parsed.data;
  throw misuse(owner, describeIssues(parsed.error.issues));
}

function withKnownKeys({ code, keys, inst }: z.core.$ZodRawIssue): string | undefined {
  if (code !== 'unrecognized_keys' || !(inst instanceof z.ZodMiniObject)) return undefined;
  return `unknown key ${printable((keys as string[]).join(', '))} (the keys here are ${Object.keys(inst.shape).join(', ')})`;
}

export function misuse(owner: string, problem: string): LoopwrightError {
  return new LoopwrightError('invalid_option', `${owner}: ${problem}`);
}

export interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

const MAX_ISSUES = 10;

export function describeIssues(issues: readonly Issue[]): string {
  const described = issues.slice(0, MAX_ISSUES).map(({ message, path = [] }) => {
    const keys = path.map((step) => String(typeof step === 'object' ? step.key : step));
    return keys.length > 0 ? `${keys.join('.')}: ${message}` : message;
  });
  return described.join('; ');
}

function numberWhere(expected: string, test: (value: number) => boolean): z.ZodMiniType<number> {
  return z.custom<number>((value) => typeof value === 'number' && test(value), `expected ${expected}`);
}

/** A whole number of at least `min`, or `Infinity`. */
export function count(min: number): z.ZodMiniType<number> {
  return numberWhere(
    `a whole number of ${min} or more, or Infinity`,
    (value) => value >= min && (Number.isInteger(value) || value === Infinity),
  );
}

/** Zero or more, or `Infinity`. */
export const amount: z.ZodMiniType<number> = numberWhere('a number of 0 or more, or Infinity', (value) => value >= 0);

/** The time limit of one call, which a single timer can hold. */
export const timeLimit: z.ZodMiniType<number> = numberWhere(
  `milliseconds above 0 and up to ${MAX_TIMER_MS}, or Infinity`,
  (value) => (value > 0 && value <= MAX_TIMER_MS) || value === Infinity,
);

export const text: z.ZodMiniType<string> = z.string().check(
  z.maxLength(MAX_CHARS),
  z.refine((value) => !isBlank(value), 'expected text that is not blank'),
);

export const identifier: z.ZodMiniType<string> = z.string().check(z.minLength(1, 'expected a non-empty string'));

export const callback: z.ZodMiniType<unknown> = z.custom((value) => typeof value === 'function', 'expected a function');

/** An object known by its methods, so that a wrapper or a second copy of this package passes too. */
export function objectWith(expected: string, ...methods: string[]): z.ZodMiniType<unknown> {
  return z.custom(
    (value) => methods.every((method) => typeof (value as Record<string, unknown> | null)?.[method] === 'function'),
    `expected ${expected}`,
  );
}

export const abortSignal: z.ZodMiniType<unknown> = objectWith('an AbortSignal', 'addEventListener', 'throwIfAborted');

/** A `Date`, or milliseconds since 1970. It parses to the number. */
export const time: z.ZodMiniType<number> = z.pipe(
  z.transform((value) => (value instanceof Date ? value.getTime() : value)),
  numberWhere('a Date, or milliseconds since 1970', (value) => value >= 0 && value <= LATEST_DATE),
);
