import { hasCause, isAnswer, isInterruption, isNotice, type Recorded } from '../recording.js';
import { callIdOf, isUncompared } from './steps.js';

/** An entry of a journal, and its role in a replay. */
export interface ExpectedEntry {
  readonly entry: Recorded;
  readonly index: number;
  /**
   * `decision`: the agent must come to it by itself. `answer`: it is posted for a waiting call. `outcome`: it replaces
   * whatever becomes of its call. `input`: it came from outside, and is folded in when its time comes.
   */
  readonly role: 'decision' | 'answer' | 'outcome' | 'input';
  isReplayed: boolean;
}

/** The entries from a `run` or a `claim` up to its ending, and which of them have been replayed. */
export class ExpectedEntries {
  /** The run crashed or was interrupted, so the agent may go further than the journal does. */
  readonly isCutShort: boolean;
  /** The index of the furthest entry that the loop has come to. */
  reached = 0;
  readonly #all: ExpectedEntry[] = [];
  readonly #byCall = new Map<string, ExpectedEntry[]>();
  /** The index of the first entry that may still have to be replayed. */
  #first = 0;

  /** `childCalls` holds the id of every call of the session that ran a subagent. */
  constructor(entries: readonly Recorded[], childCalls: ReadonlySet<string>) {
    const end = entries.findIndex(({ type }) => type === 'end');
    const lastReply = entries.findLastIndex(({ type }) => type === 'reply');
    this.isCutShort = end < 0 || isInterruption(entries[end]);
    const running = new Set<string>();

    const roleOf = (entry: Recorded, index: number): ExpectedEntry['role'] => {
      if (index === 0 || (end >= 0 && index > end - Number(this.isCutShort))) return 'input';
      if (isNotice(entry) || ['steer', 'usage', 'attempt', 'finding'].includes(entry.type)) return 'input';
      if (entry.type === 'hook' && entry.hook === 'afterCall') return 'input';
      // An interruption withholds a wrap-up's answer, whatever its check would have said.
      if (entry.type === 'hook' && entry.hook === 'verify' && this.isCutShort) return 'input';
      if (isAnswer(entry)) return 'answer';
      if (entry.type !== 'result' && entry.type !== 'wait') return 'decision';
      const isFromInterruption =
        this.isCutShort && index > lastReply && hasCause(entry, 'interrupted', 'run-ended', 'under-way');
      const isOfChild = childCalls.has(entry.callId);
      return running.delete(entry.callId) || isOfChild || isFromInterruption ? 'outcome' : 'decision';
    };

    for (const [index, entry] of entries.entries()) {
      const isRetry = entry.type === 'intent' && running.has(entry.callId);
      const item: ExpectedEntry = {
        entry,
        index,
        role: roleOf(entry, index),
        isReplayed: isRetry || isUncompared(entry),
      };
      this.#all.push(item);
      if (entry.type === 'intent') running.add(entry.callId);
      const callId = item.role === 'input' ? undefined : callIdOf(entry);
      if (callId !== undefined) this.#byCall.set(callId, [...(this.#byCall.get(callId) ?? []), item]);
    }
  }

  /** The next thing that the loop has to record. */
  get next(): ExpectedEntry | undefined {
    for (const item of this.remaining()) if (item.role === 'decision' || item.role === 'answer') return item;
    return undefined;
  }

  /** The same for one call. The calls of a reply may take their steps in another order than they did. */
  nextOf(callId: string): ExpectedEntry | undefined {
    return this.#byCall.get(callId)?.find(({ isReplayed }) => !isReplayed);
  }

  *remaining(): Generator<ExpectedEntry> {
    while (this.#all[this.#first]?.isReplayed) this.#first++;
    for (let index = this.#first; index < this.#all.length; index++) {
      const item = this.#all[index] as ExpectedEntry;
      if (!item.isReplayed) yield item;
    }
  }

  /** The remaining entries before `next`. */
  beforeNext(): ExpectedEntry[] {
    const { next } = this;
    const found: ExpectedEntry[] = [];
    for (const item of this.remaining()) {
      if (item === next || item.entry.type === 'end') break;
      found.push(item);
    }
    return found;
  }
}
