import { NUMBERED_PREFIX, wordsOf } from '../journal/message-index.js';
import type { SessionState } from '../journal/session-state.js';
import type { MessagePart } from '../model/message.js';
import { hash } from '../support/hash.js';

/**
 * Names the messages that `driver.run` is given without an id, so that a script which is started again sends none of
 * them twice. A message is a repeat if it has the words of the session's last one. If the session was left in mid-work,
 * a driver's first messages are repeats too, as far as they are the session's last ones in their order.
 */
export class MessageIds {
  /** For each session that this driver has sent to, the numbers of the messages that a restarted script has yet to come to. */
  readonly #expected = new Map<string, { readonly next: number; readonly end: number } | undefined>();

  /** `undefined` for a repeat. */
  idFor(state: SessionState, content: readonly MessagePart[], isMidWork: boolean): string | undefined {
    const { sessionId, messageIds, posts } = state;
    const queued = [...(posts?.messages.values() ?? [])].filter(({ messageId }) =>
      messageId.startsWith(NUMBERED_PREFIX),
    );
    const begun = messageIds?.numbered.size ?? 0;
    const count = begun + queued.length;
    const words = wordsOf(content);
    const hasWords = (number: number): boolean => {
      const waiting = queued[number - begun];
      return words === (waiting ? wordsOf(waiting.content) : messageIds?.numbered.get(`${number}`));
    };

    let expected = this.#expected.get(sessionId);
    if (isMidWork && !this.#expected.has(sessionId)) {
      let next = count - 1;
      while (next >= 0 && !hasWords(next)) next--;
      expected = { next, end: count };
    }
    const next = expected && expected.next < expected.end && hasWords(expected.next) ? expected : undefined;
    this.#expected.set(sessionId, next && { ...next, next: next.next + 1 });
    return next || hasWords(count - 1) ? undefined : `${NUMBERED_PREFIX}${hash(JSON.stringify(content))}-${count}`;
  }

  forget(sessionId: string): void {
    this.#expected.delete(sessionId);
  }
}
