import { type Ending, type JournalEntry, textOf } from '../index.js';
import { asText } from '../support/json.js';
import type { Mark } from './timeline-items.js';

type Marking = readonly [mark: Mark, label: string, text?: string | undefined];

/** How an entry is marked in a timeline, if it is. `ending` is the run's before this entry. */
export function markingOf(entry: JournalEntry, ending: Ending | undefined): Marking | undefined {
  switch (entry.type) {
    case 'claim':
      if (!ending) return ['crash', 'crashed, and was taken up again'];
      return ending.status === 'paused' ? ['resume', 'resumed'] : ['retry', 'run retried'];
    case 'attempt':
      return ['retry', 'model call failed', entry.error];
    case 'usage':
      return entry.child === undefined ? ['usage', 'other model use', entry.modelId] : undefined;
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
    case 'compaction':
      return [
        'compaction',
        entry.overflow ? 'compacted after an overflow' : 'compacted',
        entry.text.slice(entry.summaryFrom),
      ];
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
    default:
      return undefined;
  }
}

/** What an ending says beyond its reason. */
export function detailOf(ending: Ending | undefined): string | undefined {
  if (ending?.status === 'stopped') return ending.detail;
  return ending?.status === 'failed' ? ending.message : undefined;
}
