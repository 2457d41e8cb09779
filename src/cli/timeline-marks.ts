import { type Ending, type JournalEntry, textOf } from '../index.js';
import { asText } from '../support/json.js';
import { counted } from './format.js';
import type { Mark } from './timeline-items.js';

type Marking = readonly [mark: Mark, label: string, text?: string | undefined];
/** These make or change an item of another kind, or tell a reader nothing. */
type Unmarked = 'run' | 'reply' | 'approval' | 'intent' | 'wait' | 'result' | 'deliver' | 'system' | 'finding';

/** How an entry is marked in a timeline, if it is. `ending` is the run's before this entry. */
export function markingOf(entry: JournalEntry, ending: Ending | undefined): Marking | undefined {
  switch (entry.type) {
    case 'claim':
      if (!ending) return ['crash', 'crashed, and was taken up again'];
      return ending.status === 'paused' ? ['resume', 'resumed'] : ['retry', 'run retried'];
    case 'attempt':
      return ['retry', 'model call failed', entry.error];
    case 'usage':
      if (entry.child !== undefined) return undefined;
      // A sum of money alone is a coding agent's or a tool's own account, and may be all that the run costs.
      return ['usage', isCostOnly(entry) ? 'cost reported' : 'other model use', entry.modelId];
    case 'steer':
      return ['steer', 'steered', entry.text];
    case 'hook':
      if (entry.stop) return ['hook', `${entry.hook} stopped the run`, `${entry.stop.reason}: ${entry.stop.detail}`];
      if (entry.input) return ['hook', `${entry.hook} changed the input`, asText(entry.input)];
      return entry.text === undefined ? undefined : ['hook', `${entry.hook} rewrote the message`, entry.text];
    case 'handoff':
      return ['handoff', entry.agent ? 'handed to' : 'handed back', entry.agent?.name];
    case 'note':
      return entry.source === 'condition'
        ? ['nudge', 'nudged', entry.text]
        : ['note', `note (${entry.source})`, entry.text];
    case 'wrap-up':
      return ['nudge', `asked to wrap up (${entry.reason})`, entry.detail];
    case 'compaction': {
      const label = entry.overflow ? 'compacted after an overflow' : 'compacted';
      if (entry.resultChars === undefined) return ['compaction', label, entry.text.slice(entry.summaryFrom)];
      return ['compaction', label, `Results were cut to ${counted(entry.resultChars, 'character')}, and files removed`];
    }
    case 'no-summary':
      return ['compaction', `summary not used (${entry.problem})`];
    case 'end': {
      const { status, reason } = entry.ending;
      const label = status === 'completed' ? status : `${status} (${reason})`;
      return [status === 'paused' ? 'wait' : 'end', label, detailOf(entry.ending)];
    }
    case 'message':
      // A round's run follows at once, with the same words.
      return entry.follows === undefined ? ['post', 'message posted', textOf(entry.content)] : undefined;
    case 'decision':
      if (!entry.approved) return ['post', 'denied', entry.reason];
      return entry.input ? ['post', 'approved with another input', asText(entry.input)] : ['post', 'approved'];
    case 'outcome':
      return entry.outcome.error === undefined
        ? ['post', 'result posted', asText(entry.outcome.output)]
        : ['post', 'error posted', entry.outcome.error];
    case 'stop':
      return ['post', 'stop posted'];
    case 'removal':
      return ['post', 'being removed'];
    default:
      // A new kind of entry does not compile until it has a mark, or is listed as having none.
      entry.type satisfies Unmarked;
      return undefined;
  }
}

function isCostOnly({ usage, modelId }: Extract<JournalEntry, { type: 'usage' }>): boolean {
  return modelId === undefined && usage.costUsd !== undefined && !usage.inputTokens && !usage.outputTokens;
}

/** What an ending says beyond its reason. */
export function detailOf(ending: Ending | undefined): string | undefined {
  if (ending?.status === 'stopped') return ending.detail;
  return ending && 'message' in ending ? ending.message : undefined;
}
