import { type Ending, type JournalEntry, printable, type ToolCallPart } from '../index.js';
import { show } from './difference.js';
import { callsOf } from './recording.js';
import { NOT_RECORDED } from './replay-player.js';

/** One decision of the agent's. Two steps are the same if their `action` and `text` are. */
export interface Step {
  /** The position of its entry, in the entries given. */
  readonly index: number;
  readonly action: string;
  /** What the model is told. */
  readonly text?: string;
  /** Shown, but not compared. */
  readonly remark?: string;
  readonly callId?: string;
}

/**
 * The decisions in a stretch of a journal, up to its ending. The steps of one batch are put in call order, since the
 * order in which tools finish is not the agent's doing. `calls` holds every call of the session, in order.
 */
export function stepsOf(entries: readonly JournalEntry[], calls: CallIndex): Step[] {
  const steps: Step[] = [];
  const started = new Set<string>();
  let batch: Step[] = [];
  const rank = ({ callId = '' }: Step): number => calls.get(callId)?.rank ?? 0;
  const closeBatch = (): void => {
    steps.push(...batch.sort((one, other) => rank(one) - rank(other)));
    batch = [];
  };

  for (const [index, entry] of entries.entries()) {
    if ('callId' in entry && entry.type !== 'note') {
      const { callId } = entry;
      const step = started.has(callId) ? undefined : callStep(entry, calls.get(callId)?.part);
      if (step) batch.push({ index, callId, ...step });
      if (entry.type === 'intent') started.add(callId);
      continue;
    }
    const step = runStep(entry);
    if (!step) continue;
    closeBatch();
    steps.push({ index, ...step });
    if (entry.type === 'end') break;
  }
  closeBatch();
  return steps;
}

export type CallIndex = ReadonlyMap<string, { readonly rank: number; readonly part: ToolCallPart }>;

export function indexCalls(entries: readonly JournalEntry[]): CallIndex {
  const parts = entries.flatMap((entry) => (entry.type === 'reply' ? callsOf(entry) : []));
  return new Map(parts.map((part, rank) => [part.id, { rank, part }]));
}

function callStep(entry: JournalEntry, part: ToolCallPart | undefined): Omit<Step, 'index'> | undefined {
  const call = `${printable(part?.name ?? '')} ${show(part?.input)}`;
  if (entry.type === 'intent') return { action: `runs ${call}` };
  if (entry.type === 'approval' && entry.state === 'asked') return { action: `asks for approval of ${call}` };
  if (entry.type !== 'result') return undefined;
  return { action: `does not run ${call}, and reports ${entry.status}`, remark: show(entry.output) };
}

function runStep(entry: JournalEntry): Omit<Step, 'index'> | undefined {
  switch (entry.type) {
    case 'reply':
      return { action: 'asks the model' };
    case 'note':
      return { action: 'tells the model', text: entry.text };
    case 'wrap-up':
      return { action: `wraps up (${printable(entry.reason)}), telling the model`, text: entry.text };
    case 'compaction':
      return { action: `compacts the first ${entry.keepFrom} messages into`, text: entry.text };
    case 'end':
      return endStep(entry.ending);
    default:
      return undefined;
  }
}

function endStep(ending: Ending): Omit<Step, 'index'> {
  if (ending.status === 'failed' && ending.message === NOT_RECORDED) return { action: 'asks the model again' };
  const why = ending.status === 'stopped' ? ending.detail : ending.status === 'failed' ? ending.message : '';
  return { action: `ends as ${ending.status} (${printable(ending.reason)})`, remark: printable(why) };
}
