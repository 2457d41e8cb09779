import type { SessionState } from '../journal/session-state.js';
import type { MessagePart } from '../model/message.js';
import { digest } from '../support/digest.js';

const PREFIX = 'loopwright-message-';

/**
 * Names the messages that `driver.run` is given without an id, so that a script which is started again sends none of
 * them twice. A message is a repeat if it has the words of the session's last one. If the session was left in mid-work,
 * a driver's first messages are repeats too, as far as they are the session's last ones in their order.
 */
export class MessageIds {
  /** For each session that this driver has sent to, the stored ids that a restarted script has yet to come to. */
  readonly #expected = new Map<string, string[]>();

  idFor(state: SessionState, content: readonly MessagePart[], isMidWork: boolean): string {
    const ids = [...(state.messageIds?.keys() ?? []), ...(state.posts?.messages.keys() ?? [])].filter((id) =>
      id.startsWith(PREFIX),
    );
    const hasWords = (id: string | undefined): id is string => id !== undefined && !state.knowsOtherwise(id, content);
    let expected = this.#expected.get(state.sessionId);
    if (!expected && isMidWork && ids.some(hasWords)) expected = ids.slice(ids.findLastIndex(hasWords));

    const [next, ...rest] = expected ?? [];
    this.#expected.set(state.sessionId, hasWords(next) ? rest : []);
    return [next, ids.at(-1)].find(hasWords) ?? `${PREFIX}${digest(JSON.stringify(content))}-${ids.length}`;
  }

  forget(sessionId: string): void {
    this.#expected.delete(sessionId);
  }
}
