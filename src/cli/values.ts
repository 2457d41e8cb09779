// What users type as the values of options. Each function names the option in its error.

import { isUtf8 } from 'node:buffer';
import type { Json } from '../index.js';
import { printable } from '../support/text.js';
import { type CommandError, usageError } from './command.js';
import { parseExactJson } from './exact.js';

/** Each unit's length in milliseconds, and its spellings. */
const UNITS: readonly (readonly [number, RegExp])[] = [
  [1, /^(ms|milliseconds?)$/i],
  [1000, /^(s|secs?|seconds?)$/i],
  // A capital M is a month to some and a minute to others.
  [60_000, /^(?!M$)(m|[mM]ins?|[mM]inutes?|MINS?|MINUTES?)$/],
  [3_600_000, /^(h|hrs?|hours?)$/i],
  [86_400_000, /^(d|days?)$/i],
  [604_800_000, /^(w|weeks?)$/i],
];
/** The latest time that a `Date` holds is about twice this. */
const MAX_DURATION_MS = 4e15;
const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?$/i;

function expected(option: string, what: string, text: string): CommandError {
  return usageError(`${option}: expected ${what}, and got "${printable(text, 80)}"`);
}

/** A duration such as `30d`, `1h30m` or `2 weeks`, in milliseconds. */
export function parseDuration(option: string, text: string): number {
  const parts = [...text.trim().matchAll(/(\d+(?:\.\d+)?)\s*([a-z]+)\s*/giy)];
  const isWhole = parts.length > 0 && parts.map(([part]) => part).join('') === text.trim();
  const ms = parts.reduce(
    (sum, [, amount, unit = '']) => sum + Number(amount) * (UNITS.find(([, names]) => names.test(unit))?.[0] ?? NaN),
    0,
  );
  if (isWhole && ms <= MAX_DURATION_MS) return Math.round(ms);
  throw expected(option, 'a duration such as 45s, 90m (minutes), 1h30m, 30d or 2w', text);
}

/** A date with a time of day, in milliseconds since 1970. Without a zone it is local time. */
export function parseTime(option: string, text: string): number {
  const [, day = '', time, zone = ''] = TIME.exec(text.trim()) ?? [];
  const ms = Date.parse(`${day}T${time}${zone.toUpperCase()}`);
  // `Date.parse` takes 30 February for a day in March.
  if (!Number.isNaN(ms) && new Date(day).toISOString().startsWith(day)) return ms;
  throw expected(option, 'a time such as "2030-01-31 09:00" or 2030-01-31T09:00Z', text);
}

export function parseCount(option: string, text: string): number {
  if (/^\d{1,15}$/.test(text.trim())) return Number(text);
  throw expected(option, 'a whole number', text);
}

/** JSON, from standard input if it is `-`. */
export async function parseJson(option: string, given: string): Promise<Json> {
  const text = await orStandardInput(option, given);
  try {
    return parseExactJson(text.trim());
  } catch (error) {
    throw usageError(
      `${option}: expected JSON, such as '{"paid":true}' or '"text"'. ${printable((error as Error).message)}`,
    );
  }
}

/** Text, or for `-` all of standard input without its last line break. */
export async function orStandardInput(name: string, text: string): Promise<string> {
  if (text !== '-') return text;
  const bytes = Buffer.concat(await process.stdin.toArray());
  // UTF-16 without a byte order mark is valid UTF-8, but for its zeros.
  if (!isUtf8(bytes) || bytes.includes(0)) throw usageError(`${name}: standard input is not UTF-8 text`);
  const read = new TextDecoder().decode(bytes).replace(/\r?\n$/, '');
  // An empty pipe is far more often a program that failed than an answer.
  if (read === '') throw usageError(`${name}: standard input is empty`);
  return read;
}

/** Refuses more than one of these, which are given by their names in the help. */
export function atMostOne(given: Readonly<Record<string, unknown>>): void {
  const names = Object.keys(given).filter((name) => given[name] !== undefined);
  if (names.length > 1) throw usageError(`Give only one of ${names.join(' and ')}`);
}
