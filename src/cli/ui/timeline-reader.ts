import type { JournalEntry, Sessions } from '../../index.js';
import { type Change, Timeline, type TimelineOptions } from '../timeline.js';
import { BackgroundRead } from './background-read.js';

export interface JournalSource {
  readonly sessions: Sessions;
  readonly sessionId: string;
  /** Ends all reading. */
  readonly signal: AbortSignal;
}

/** Feeds a journal to a timeline, each time from where it left off. */
export class TimelineReader extends BackgroundRead {
  readonly timeline: Timeline;
  /** The session was deleted, or begun anew under its id, so what has been read no longer holds. */
  isOutdated = false;
  readonly #source: JournalSource;
  readonly #onChange: (change: Change, entry: JournalEntry) => void;
  #epoch: string | undefined;

  constructor(
    source: JournalSource,
    options: TimelineOptions,
    onChange: (change: Change, entry: JournalEntry) => void,
  ) {
    super(() => this.#readOn());
    this.timeline = new Timeline(options);
    this.#source = source;
    this.#onChange = onChange;
  }

  async #readOn(): Promise<void> {
    const { sessions, sessionId, signal } = this.#source;
    // The last entry is read again, to see that this is still the same journal.
    let expected = this.#epoch;
    for await (const entry of sessions.entries(sessionId, { from: this.timeline.position - (expected ? 1 : 0) })) {
      signal.throwIfAborted();
      if (expected === undefined) this.#onChange(this.timeline.add(entry), entry);
      else if (entry.epoch !== expected) break;
      expected = undefined;
      this.#epoch = entry.epoch;
    }
    this.isOutdated = expected !== undefined;
  }
}
