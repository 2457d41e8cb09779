import { hasCause, isAnswer, isInterruption, isNews, type Recorded } from './recording.js';

/** An entry of a journal, and the part that it has in a replay. */
export interface Cue {
  readonly entry: Recorded;
  readonly index: number;
  /**
   * `decision`: the agent must come to it by itself. `answer`: it is posted for a waiting call. `outcome`: it stands in
   * for whatever becomes of its call. `input`: it came from outside, and is folded in when its time comes.
   */
  readonly role: 'decision' | 'answer' | 'outcome' | 'input';
  played: boolean;
}

/** The entries from a `run` or a `claim` up to its ending, and which of them have been played. */
export class Cues {
  /** The run crashed or was interrupted, so the agent may go further than the journal does. */
  readonly isCutShort: boolean;
  /** The index of the furthest entry that the loop has come to. */
  reached = 0;
  readonly #all: Cue[] = [];
  readonly #byCall = new Map<string, Cue[]>();
  /** The index of the first cue that may be unplayed. */
  #first = 0;

  /** `childCalls` holds the id of every call of the session that ran a subagent. */
  constructor(entries: readonly Recorded[], childCalls: ReadonlySet<string>) {
    const end = entries.findIndex(({ type }) => type === 'end');
    const lastReply = entries.findLastIndex(({ type }) => type === 'reply');
    this.isCutShort = end < 0 || isInterruption(entries[end]);
    const running = new Set<string>();

    const roleOf = (entry: Recorded, index: number): Cue['role'] => {
      if (index === 0 || (end >= 0 && index > end - Number(this.isCutShort))) return 'input';
      if (isNews(entry) || ['steer', 'usage', 'attempt'].includes(entry.type)) return 'input';
      if (isAnswer(entry)) return 'answer';
      if (entry.type !== 'result' && entry.type !== 'wait') return 'decision';
      const isAftermath =
        this.isCutShort && index > lastReply && hasCause(entry, 'interrupted', 'run-ended', 'under-way');
      const isOfChild = childCalls.has(entry.callId);
      return running.delete(entry.callId) || isOfChild || isAftermath ? 'outcome' : 'decision';
    };

    for (const [index, entry] of entries.entries()) {
      const isRetry = entry.type === 'intent' && running.has(entry.callId);
      const cue: Cue = { entry, index, role: roleOf(entry, index), played: isRetry };
      this.#all.push(cue);
      if (entry.type === 'intent') running.add(entry.callId);
      if (cue.role !== 'input' && entry.type !== 'note' && 'callId' in entry)
        this.#byCall.set(entry.callId, [...(this.#byCall.get(entry.callId) ?? []), cue]);
    }
  }

  /** The next thing that the loop has to record. */
  get next(): Cue | undefined {
    for (const cue of this.unplayed()) if (cue.role === 'decision' || cue.role === 'answer') return cue;
    return undefined;
  }

  /** The same for one call. The calls of a reply may take their steps in another order than they did. */
  nextOf(callId: string): Cue | undefined {
    return this.#byCall.get(callId)?.find(({ played }) => !played);
  }

  *unplayed(): Generator<Cue> {
    while (this.#all[this.#first]?.played) this.#first++;
    for (let index = this.#first; index < this.#all.length; index++) {
      const cue = this.#all[index] as Cue;
      if (!cue.played) yield cue;
    }
  }

  /** The unplayed cues before `next`. */
  beforeNext(): Cue[] {
    const { next } = this;
    const cues: Cue[] = [];
    for (const cue of this.unplayed()) {
      if (cue === next || cue.entry.type === 'end') break;
      cues.push(cue);
    }
    return cues;
  }
}
