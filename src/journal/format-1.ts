import type { CallStatus } from '../model/message.js';
import type { Ending } from './ending.js';
import type { JournalEntry, ResultCause } from './entry.js';

// Format 1 told its cases apart only by the loop's words. These are the words that it stored, so they never change.

/** The first row whose status and beginning fit a result gives its cause. */
const CAUSES: readonly (readonly [CallStatus, string, ResultCause])[] = [
  ['error', 'Not run: your reply was cut off', 'cut-off'],
  ['error', 'Not run: the arguments ', 'bad-arguments'],
  ['error', 'Unknown tool "', 'unknown-tool'],
  ['error', 'Invalid arguments for ', 'invalid-input'],
  ['error', 'Not run: checking the call to ', 'check-failed'],
  ['denied', 'Denied by the user.', 'denied'],
  ['denied', 'Not run: an equal call has an unknown outcome', 'blind-repeat'],
  ['denied', 'Not run: it was not approved', 'run-ended'],
  ['skipped', 'Not run: the run was interrupted', 'interrupted'],
  ['skipped', 'Not run: ', 'run-ended'],
  ['unknown', 'Outcome unknown: the run was interrupted', 'interrupted'],
  ['unknown', 'Outcome unknown: the run ended', 'run-ended'],
  ['unknown', 'Outcome unknown: the run reached a limit', 'run-ended'],
  ['unknown', 'Outcome unknown: a new message came first', 'run-ended'],
];
const SUMMARY = '[Earlier messages were replaced by this summary of them.]\n';
const FILES = 'Files were left out of this conversation, because the provider refused one: ';
const DEADLINE = /^Reached \S+ ms of working time/;

/**
 * Gives an entry of format 1 the fields in which format 2 says what the loop did: a result's `cause` (unless its tool
 * gave it), a note's `detail`, `summaryFrom` and `interrupted`. Its `v` stays 1.
 */
export function withTypedFields(entry: JournalEntry): JournalEntry {
  if (entry.v !== 1) return entry;
  switch (entry.type) {
    case 'result': {
      const text = typeof entry.output === 'string' ? entry.output : '';
      return {
        ...entry,
        cause: CAUSES.find(([status, start]) => status === entry.status && text.startsWith(start))?.[2],
      };
    }
    case 'note':
      return entry.source === 'files' ? { ...entry, detail: entry.text.slice(FILES.length) } : entry;
    case 'compaction':
      return entry.text.startsWith(SUMMARY) ? { ...entry, summaryFrom: SUMMARY.length } : entry;
    case 'end':
      return { ...entry, interrupted: wasInterrupted(entry.ending) };
    default:
      return entry;
  }
}

function wasInterrupted(ending: Ending): boolean {
  if (ending.status === 'stopped') return ending.reason === 'user_interrupted' || DEADLINE.test(ending.detail);
  return ending.reason === 'superseded' || ending.reason === 'suspended';
}
