import { type Evidence, field } from './evidence.js';
import { DAILY_QUOTAS, RESET_FIELDS, RESET_HEADER } from './known-errors.js';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: HOUR_MS, d: DAY_MS };

const NUMBER = /^\d+(\.\d+)?$/;
const TERM = /(\d+(?:\.\d+)?) ?(ms|milliseconds?|s|sec(?:ond)?s?|m|min(?:ute)?s?|h|hours?|d|days?)(?![a-z])/gi;
const ADVICE = new RegExp(`\\b(?:try again|retry|resets?) (?:in|after) ((?:${TERM.source} ?){1,4})`, 'i');
/** How long the server asked us to wait: by a header, else in its body, else by when a spent limit resets. */
export function waitHintMs(evidence: Evidence, rateLimited: boolean): number | undefined {
  const { headers } = evidence;
  const asked =
    scaled(headers.get('retry-after-ms'), 1) ??
    timeMs(headers.get('retry-after')) ??
    longest([bodyHintMs(evidence, rateLimited), rateLimited ? resetTimeMs(evidence) : undefined]) ??
    (rateLimited ? resetMs(headers) : undefined);
  // A daily quota can come with a hint of a few seconds, after which it is still spent.
  return longest([asked, rateLimited ? dailyQuotaMs(evidence) : undefined]);
}

/** How long until a spent limit resets, by a field of the response's body. */
export function resetTimeMs({ records }: Evidence): number | undefined {
  const given = [...records].flatMap((record) => RESET_FIELDS.map((key) => field(record, key)));
  return longest(given.map((value) => (/^(string|number)$/.test(typeof value) ? timeMs(String(value)) : undefined)));
}

function bodyHintMs({ records, messages, codes, statuses }: Evidence, rateLimited: boolean): number | undefined {
  const hints: (number | undefined)[] = [];
  for (const record of records) {
    hints.push(durationMs(field(record, 'retryDelay')), scaled(field(record, 'retry_after_ms'), 1));
    for (const key of ['retry_after', 'retry_after_seconds']) hints.push(scaled(field(record, key), 1000));
    const resumeAt = field(record, 'resumeAt');
    if (typeof resumeAt === 'number' && codes.includes('retry_later')) hints.push(Math.max(0, resumeAt - Date.now()));
  }
  // Prose counts only when it comes from a server, since any tool's message may hold such words.
  if (rateLimited || statuses.length > 0) for (const text of messages) hints.push(durationMs(ADVICE.exec(text)?.[1]));
  return longest(hints);
}

/** Every response lists all of its limits, so one that has something left says nothing about this failure. */
function resetMs(headers: Evidence['headers']): number | undefined {
  const spent = [...headers].filter(
    ([name]) => RESET_HEADER.test(name) && !(Number(headers.get(name.replace('reset', 'remaining'))) > 0),
  );
  return longest(spent.map(([, value]) => timeMs(value)));
}

function dailyQuotaMs({ records }: Evidence): number | undefined {
  const quota = DAILY_QUOTAS.find(({ key, pattern }) =>
    [...records].map((record) => field(record, key)).some((value) => typeof value === 'string' && pattern.test(value)),
  );
  return quota && untilMidnightMs(quota.timeZone);
}

/** For a time zone that differs from UTC by whole hours. */
function untilMidnightMs(timeZone: string): number {
  const clock = new Intl.DateTimeFormat('en', { timeZone, hour: 'numeric', hourCycle: 'h23' });
  const now = Date.now();
  let hour = now - (now % HOUR_MS) + HOUR_MS;
  while (Number(clock.format(hour)) > 0) hour += HOUR_MS;
  return hour - now;
}

/** A wait given as seconds, a duration, a date, or a Unix time in seconds or milliseconds. */
function timeMs(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  let at = Number(text);
  if (NUMBER.test(text)) {
    if (at < 1e9) return at * 1000;
    if (at < 1e12) at *= 1000;
  } else if (text.includes(':')) at = Date.parse(text);
  else return durationMs(text);
  return Number.isNaN(at) ? undefined : Math.max(0, at - Date.now());
}

/** Reads `20ms`, `45.8s`, `6m0s` or `2 minutes`. */
function durationMs(text: unknown): number | undefined {
  if (typeof text !== 'string' || text.length > 100 || !/^\d/.test(text)) return undefined;
  let total: number | undefined;
  for (const [, amount, unit = ''] of text.toLowerCase().matchAll(TERM)) {
    total = (total ?? 0) + Number(amount) * (/^(ms|milli)/.test(unit) ? 1 : (UNIT_MS[unit.charAt(0)] ?? 0));
  }
  return total;
}

function scaled(value: unknown, unitMs: number): number | undefined {
  const isFigure = (typeof value === 'string' || typeof value === 'number') && NUMBER.test(String(value));
  return isFigure ? Number(value) * unitMs : undefined;
}

/** Capped at a year, so that the time to resume is always a date that can be stored. */
function longest(waits: readonly (number | undefined)[]): number | undefined {
  const known = waits.filter((wait): wait is number => wait !== undefined && wait >= 0);
  return known.length > 0 ? Math.min(Math.round(Math.max(...known)), 365 * DAY_MS) : undefined;
}
