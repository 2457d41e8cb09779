// Part of the fold. What the cuts do to the prompt, and to a person's words in it.

import { type Message, textOf } from '../model/message.js';
import { clip } from '../support/text.js';
import type { FactOf } from './entry.js';
import type { Replacements } from './prompt.js';
import type { SessionState } from './session-state.js';
import { shortResult, shortUserMessage, withoutFiles } from './shorten.js';

const WORDS_NOTE = '\n\n[What the user wrote in those messages, oldest first. It was answered then.]\n';

export function foldCompaction(session: SessionState, fact: FactOf<'compaction'>): void {
  const { prompt, run, earlierTasks = [], cutWords } = session;
  const { keepFrom, resultChars, wordChars } = fact;
  if (fact.provisional) session.uncut ??= { prompt: prompt.mark(), earlierTasks, cutWords };

  if (resultChars !== undefined) {
    movePins(session, prompt.shorten(fact.from ?? 0, keepFrom, resultShortener(session, resultChars)));
    return;
  }
  const cut = new Set(prompt.messages.slice(0, keepFrom));
  const words = earlierTasks.filter((message) => cut.has(message)).map(wordsIn);
  if (session.earlierTasks) session.earlierTasks = earlierTasks.filter((message) => !cut.has(message));
  if (cutWords ?? words.length > 0) session.cutWords = wordsThatFit([...(cutWords ?? []), ...words], wordChars ?? 0);
  const quoted = session.cutWords?.length ? WORDS_NOTE + session.cutWords.map((text) => `- ${text}`).join('\n') : '';
  prompt.compact(keepFrom, fact.text + quoted, pinnedIn(session));
  session.unknown.afterCut(prompt.messages, false);
  run.overflowed ||= fact.overflow;
}

/** What a cut with `resultChars` makes of each message. */
export function resultShortener(session: SessionState, resultChars: number): (message: Message) => Message {
  const pinned = pinnedIn(session);
  return (message) => (pinned.has(message) ? message : shortResult(message, resultChars));
}

function pinnedIn({ task, run }: SessionState): Set<Message | undefined> {
  return new Set([...task, run.message]);
}

/**
 * After a run that overflowed, cuts down the user's last messages, which no model accepted. Left whole, they could fail
 * every later run too. What was cut to make room for them comes back.
 */
export function shortenUnanswered(session: SessionState): void {
  const { prompt, uncut } = session;
  if (uncut) {
    prompt.goBack(uncut.prompt);
    Object.assign(session, { earlierTasks: uncut.earlierTasks, cutWords: uncut.cutWords });
    session.unknown.afterCut(prompt.messages, false);
    session.uncut = undefined;
  }
  const from = prompt.messages.findLastIndex(({ role }) => role !== 'user') + 1;
  movePins(session, prompt.shorten(from, Infinity, shortUserMessage));
}

/** Takes the files out of the messages since the last reply or, if those have none or it is `earlier`, out of the rest. */
export function leaveOutFiles(session: SessionState, earlier: boolean): void {
  const { prompt } = session;
  const { answeredCount } = prompt;
  let replacements: Replacements = earlier ? new Map() : prompt.shorten(answeredCount, Infinity, withoutFiles);
  session.newFilesRefused = replacements.size > 0;
  if (replacements.size === 0) replacements = prompt.shorten(0, answeredCount, withoutFiles);
  movePins(session, replacements);
}

function movePins(session: SessionState, replacements: Replacements): void {
  const moved = (message: Message): Message => replacements.get(message) ?? message;
  session.task = session.task.map(moved);
  if (session.earlierTasks) session.earlierTasks = session.earlierTasks.map(moved);
  session.run.message &&= moved(session.run.message);
}

function wordsIn(message: Message): string {
  const short = withoutFiles(message);
  return short.role === 'tool' ? '' : textOf(short.content);
}

/** The first text, which often sets the rules for all the rest, and as many of the last as fit. */
function wordsThatFit(texts: readonly string[], maxChars: number): string[] {
  if (maxChars === 0) return [];
  if (texts.reduce((sum, text) => sum + text.length + 3, 0) <= maxChars) return [...texts];
  const [first = '', ...rest] = texts.map((text) => clip(text, Math.ceil(maxChars / 4)));
  let from = rest.length;
  for (let left = maxChars - first.length; from > 0; from--) {
    left -= (rest[from - 1] as string).length + 3;
    if (left < 0) break;
  }
  return [first, ...rest.slice(from)];
}
