import { isChild, rootOf, sessionIdOf } from '../../journal/keys.js';
import { ifUnreadable } from '../../runner/driver.js';
import type { PostgresCheckpointStore } from '../../stores/postgres/store.js';
import { Scope } from '../../support/scope.js';

const RETRY_MS = 2000;

/**
 * Offers `forward` each session with a post that nobody has made a job for, and clears the record of the post if it
 * answers that it has. Returns a function that stops this.
 */
export function forwardPosts(
  store: PostgresCheckpointStore,
  forward: (sessionId: string) => Promise<boolean>,
  report: (error: unknown) => void,
): () => Promise<void> {
  const scope = new Scope();
  let turn = Promise.resolve();
  const pass = async (only: string | undefined): Promise<void> => {
    for await (const posted of scope.aborted ? [] : store.posted(only)) {
      const sessionId = isChild(posted.id) ? rootOf(posted.id) : sessionIdOf(posted.id);
      if (scope.aborted) return;
      if (sessionId !== undefined && (await forward(sessionId).catch(ifUnreadable))) await store.clearPosted(posted);
    }
  };
  const queuePass = (only?: string): void => {
    const retry = (error: unknown): void => {
      report(error);
      scope.sleep(RETRY_MS).then(
        () => queuePass(only),
        () => {},
      );
    };
    turn = turn.then(() => pass(only)).catch(retry);
  };
  scope.add({ abort: store.watch(queuePass) });
  queuePass();
  return () => {
    scope.abort(undefined);
    return turn;
  };
}
