import type { FactOf } from './entry.js';

export type QueuedMessage = FactOf<'message'>;

/**
 * The posts that no run has taken up yet. A live run folds its own facts before they are stored, and so before posts
 * that land ahead of them. Both orders must give one state: a post only ever waits here, and a fact takes it out.
 */
export class Posts {
  /** By id, oldest first. */
  readonly messages = new Map<string, QueuedMessage>();
  /** By call id. */
  readonly decisions = new Map<string, FactOf<'decision'>>();
  readonly outcomes = new Map<string, FactOf<'outcome'>>();
  /** The queued messages whose runs are to end as soon as they begin. */
  readonly stoppedMessages = new Set<string>();

  readonly #withdrawn = new Set<string>();

  knows(messageId: string): boolean {
    return this.messages.has(messageId) || this.#withdrawn.has(messageId);
  }

  /** A scheduled message is withdrawn. Someone may be waiting for the run of any other, so that has to end. */
  stop(messageId: string): void {
    const message = this.messages.get(messageId);
    if (!message) return;
    if (message.notBefore === undefined) this.stoppedMessages.add(messageId);
    else if (this.messages.delete(messageId)) this.#withdrawn.add(messageId);
  }

  /** A run has taken the message up. */
  take(messageId: string): void {
    this.messages.delete(messageId);
    this.#withdrawn.delete(messageId);
  }

  /** The messages in the order in which they are to run. A trigger's round gives way to the rest. */
  *inOrder(): Generator<QueuedMessage> {
    let round: QueuedMessage | undefined;
    for (const message of this.messages.values()) {
      if (message.follows === undefined) yield message;
      else round = message;
    }
    if (round) yield round;
  }

  withdrawRounds(): void {
    for (const { messageId, follows } of this.messages.values())
      if (follows !== undefined) this.messages.delete(messageId);
  }
}
