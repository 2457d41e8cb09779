import { classifyError, describeError, RetryLaterError } from '../../index.js';
import { untilTimeOfDayMs } from './time-of-day.js';

/** The agent could not be started, or ended before it had answered. Waiting does not cure that. */
export class AgentError extends Error {
  override name = 'AgentError';
  /** The end of what the agent wrote to stderr. It may hold keys, so it is no part of the message, which is stored. */
  stderr = '';
}

type Wording = readonly (readonly [RegExp, source: string])[];

/** The protocol has no code for a usage limit. These are the agents' own notices of one, with who writes them. */
const NOTICES: Wording = [
  [/Claude AI usage limit reached(?:\|(?<resetsAt>\d{10})\b)?/, 'Claude Code, with the Unix time of the reset'],
  [/You['’]ve (?:hit|reached) your (?:[\w-]+ ){0,3}limit/, 'Claude Code, Codex, Antigravity'],
];
/** In an error, these count too. An answer may have them for other reasons. */
const LIMIT_ERRORS: Wording = [
  ...NOTICES,
  [/\b(?:rate|usage)[ _-]limit|\bquota\b|too many requests/i, "opencode, which passes on only its provider's message"],
];

/** An answer that is longer than this speaks of a limit, and is not the notice of one. */
const MAX_NOTICE_CHARS = 300;
/** The waits for a limit that names no time. Each is twice the last. */
const WAIT_MS = { first: 5000, longest: 900_000 };

/** Some agents give their notice of a usage limit as the turn's answer. */
export function isLimitNotice(answer: string): boolean {
  return answer.length <= MAX_NOTICE_CHARS && NOTICES.some(([words]) => answer.trim().search(words) === 0);
}

/** If the error is a usage limit, what pauses the run until it is over. `earlierWaits` have not outlasted it. */
export function pauseFor(error: unknown, earlierWaits: number): RetryLaterError | undefined {
  if (error instanceof AgentError) return undefined;
  const message = describeError(error);
  const said = LIMIT_ERRORS.map(([words]) => words.exec(message)).find(Boolean);
  // An agent may drop its provider's status, without which the words for spent credit are not believed.
  const kinds = [error, { status: 400, cause: error }].map((reading) => classifyError(reading).kind);
  if (!said && !kinds.includes('rate-limit') && !kinds.includes('quota')) return undefined;
  // As the cause of a 429, the error is searched for every known spelling of a reset time.
  const { retryAfterMs = 0 } = classifyError({ status: 429, resetsAt: said?.groups?.resetsAt, cause: error });
  const waitMs = retryAfterMs || untilTimeOfDayMs(message);
  return new RetryLaterError(waitMs ?? Math.min(WAIT_MS.first * 2 ** earlierWaits, WAIT_MS.longest), error);
}

/**
 * Marks an agent's error as a provider's outage, which a driver waits out. Agents drop the status that would show one,
 * so this is for the error of a turn that did nothing, from an agent that has worked before.
 */
export function asOutage(error: Error): Error {
  const isUnexplained = !(error instanceof AgentError) && classifyError(error).kind === 'transient';
  return isUnexplained ? Object.assign(error, { status: 503 }) : error;
}
