import type { FactOf } from './entry.js';

export type QueuedMessage = FactOf<'message'>;

export interface SavedPosts {
  readonly posts: FactOf<'message' | 'decision' | 'outcome'>[];
  readonly stopped: string[];
}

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

  /**
   * A scheduled message is withdrawn, and then this returns `true`. Someone may be waiting for the run of any other, so
   * that has to end.
   */
  stop(messageId: string): boolean {
    const message = this.messages.get(messageId);
    if (message?.notBefore !== undefined) return this.messages.delete(messageId);
    if (message) this.stoppedMessages.add(messageId);
    return false;
  }

  save(): SavedPosts {
    const { messages, decisions, outcomes, stoppedMessages } = this;
    return {
      posts: [...messages.values(), ...decisions.values(), ...outcomes.values()],
      stopped: [...stoppedMessages],
    };
  }

  restore({ posts, stopped }: SavedPosts): this {
    for (const post of posts) {
      if (post.type === 'message') this.messages.set(post.messageId, post);
      else if (post.type === 'decision') this.decisions.set(post.callId, post);
      else this.outcomes.set(post.callId, post);
    }
    for (const messageId of stopped) this.stoppedMessages.add(messageId);
    return this;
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
