import { setTimeout } from 'node:timers/promises';
import { describeError } from '../../index.js';

/** How long a request waits for a read before it is answered with what is known. */
const MAX_WAIT_MS = 150;

/** A read that may take long, and of which only one is under way at a time. */
export class BackgroundRead {
  /** Whether a read has ever come to its end. */
  hasFinished = false;
  /** Why the last read failed, if it did. */
  failure: string | undefined;
  readonly #read: () => Promise<void>;
  #underWay: Promise<void> | undefined;

  constructor(read: () => Promise<void>) {
    this.#read = read;
  }

  /** Begins a read unless one is under way, and waits a moment for it. */
  async advance(): Promise<void> {
    this.#underWay ??= this.#readOnce();
    await Promise.race([this.#underWay, setTimeout(MAX_WAIT_MS, undefined, { ref: false })]);
  }

  async #readOnce(): Promise<void> {
    this.failure = await this.#read().then(() => undefined, describeError);
    this.hasFinished = true;
    this.#underWay = undefined;
  }
}
