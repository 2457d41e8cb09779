import * as z from 'zod';
import { LoopwrightError } from './errors.js';
import { MAX_CHARS } from './json.js';
import { isBlank, printable } from './text.js';
import { LATEST_DATE, MAX_TIMER_MS } from './timer.js';

/** zod compiles a schema when it is first used, which a process that parses little never earns back. */
const UNCOMPILED_PARSES = 1000;
let parses = 0;

export function safeParse<Output>(schema: z.ZodType<Output>, value: unknown): z.ZodSafeParseResult<Output> {
  if (parses >= UNCOMPILED_PARSES) return schema.safeParse(value);
  parses++;
  return schema.safeParse(value, { jitless: true });
}

/** Parses `options` with a zod schema, or throws an `invalid_option` error that names `owner` and each bad key. */
export function checkOptions<Output>(owner: string, schema: z.ZodType<Output>, options: unknown): Output {
  const parsed = safeParse(schema, options);
  if (parsed.success) return parsed.data;
  // Parsed again, so that only a mistake pays for the better wording.
  const { error = parsed.error } = schema.safeParse(options, { error: withKnownKeys });
  throw misuse(owner, describeIssues(error.issues));
}

function withKnownKeys({ code, keys, inst }: z.core.$ZodRawIssue): string | undefined {
  if (code !== 'unrecognized_keys' || !(inst instanceof z.ZodObject)) return undefined;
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

function numberWhere(expected: string, test: (value: number) => boolean): z.ZodType<number> {
  return z.custom<number>((value) => typeof value === 'number' && test(value), `expected ${expected}`);
}

/** A whole number of at least `min`, or `Infinity`. */
export function count(min: number): z.ZodType<number> {
  return numberWhere(
    `a whole number of ${min} or more, or Infinity`,
    (value) => value >= min && (Number.isInteger(value) || value === Infinity),
  );
}

/** Zero or more, or `Infinity`. */
export const amount: z.ZodType<number> = numberWhere('a number of 0 or more, or Infinity', (value) => value >= 0);

/** The time limit of one call, which a single timer can hold. */
export const timeLimit: z.ZodType<number> = numberWhere(
  `milliseconds above 0 and up to ${MAX_TIMER_MS}, or Infinity`,
  (value) => (value > 0 && value <= MAX_TIMER_MS) || value === Infinity,
);

export const text: z.ZodType<string> = z
  .string()
  .max(MAX_CHARS)
  .refine((value) => !isBlank(value), 'expected text that is not blank');

export const identifier: z.ZodType<string> = z.string().min(1, 'expected a non-empty string');

export const callback: z.ZodType<unknown> = z.custom((value) => typeof value === 'function', 'expected a function');

/** An object known by its methods, so that a wrapper or a second copy of this package passes too. */
export function objectWith(expected: string, ...methods: string[]): z.ZodType<unknown> {
  return z.custom(
    (value) => methods.every((method) => typeof (value as Record<string, unknown> | null)?.[method] === 'function'),
    `expected ${expected}`,
  );
}

export const abortSignal: z.ZodType<unknown> = objectWith('an AbortSignal', 'addEventListener', 'throwIfAborted');

/** Zod schemas of the usual kinds of option, for `checkOptions`. The numbers take `Infinity`, and refuse `NaN`. */
export const optionKinds = { identifier, callback, count, amount, timeLimit } as const;

/** A `Date`, or milliseconds since 1970. It parses to the number. */
export const time: z.ZodType<number> = z.preprocess(
  (value) => (value instanceof Date ? value.getTime() : value),
  numberWhere('a Date, or milliseconds since 1970', (value) => value >= 0 && value <= LATEST_DATE),
);
