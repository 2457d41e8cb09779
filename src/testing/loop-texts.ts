import type { Ending, Json } from '../index.js';

/**
 * How the loop's own texts begin, where a journal has nothing else to tell its cases apart. A test holds each
 * against a real loop.
 */
export const LOOP_SAYS = {
  cutOff: 'Not run: your reply was cut off',
  badArguments: 'Not run: the arguments ',
  notJson: 'Not run: the arguments are not valid JSON: ',
  denied: 'Denied by the user.',
  notApproved: 'Not run: it was not approved',
  endedUnapproved: 'Not run: it was not approved, and the run ended',
  blindRepeat: 'Not run: an equal call has an unknown outcome',
  unknown: 'Outcome unknown: ',
  endedUnknown: 'Outcome unknown: the run ended',
} as const;

/** A result, a tool message, or any other entry. */
type Said = { readonly status?: string; readonly output?: Json; readonly type?: string } | undefined;

/** What follows `prefix`, if this is a call that did not succeed and its text begins so. */
export function textAfter(result: Said, prefix: string): string | undefined {
  const text = result?.status !== 'ok' && result?.output;
  return typeof text === 'string' && text.startsWith(prefix) ? text.slice(prefix.length) : undefined;
}

export function says(result: Said, ...texts: (keyof typeof LOOP_SAYS)[]): boolean {
  return texts.some((text) => textAfter(result, LOOP_SAYS[text]) !== undefined);
}

/** The message of the error that the tool `name` threw, without the loop's words around it. */
export function thrownMessage(result: Said, name: string): string {
  const cause = textAfter(result, LOOP_SAYS.unknown)?.split(`. The call to ${name} had started`)[0];
  return cause ?? textAfter(result, `${name} failed: `) ?? String(result?.output);
}

/** A compaction's note is the loop's one-line heading, and then the summary. */
export function summaryIn(note: string): string {
  return note.slice(note.indexOf('\n') + 1);
}

/** A note about refused files ends with the provider's words, after a colon. */
export function refusalIn(note: string): string {
  return note.slice(note.indexOf(': ') + 2);
}

/** Whether something outside the agent ended the run: a crash, a deadline, the user or another writer. */
export function isInterruption(ending: Ending | undefined): boolean {
  if (ending?.status === 'stopped') {
    return ending.reason === 'user_interrupted' || /^Reached \S+ ms of working time/.test(ending.detail);
  }
  return ending === undefined || ['superseded', 'suspended', 'forked'].includes(ending.reason);
}
