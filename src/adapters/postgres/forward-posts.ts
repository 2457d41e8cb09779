import { isChild, rootOf, sessionIdOf } from '../../journal/keys.js';
import { isUnreadable } from '../../journal/parse.js';
import type { PostgresCheckpointStore } from '../../stores/postgres/store.js';
import { Scope } from '../../support/scope.js';

/** The rest between two passes over all recorded posts, which find those that `watch` missed. */
const PASS_MS = 10_000;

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
  /** The posts that `forward` declined, so that their journals are read once only. */
  let declined = new Map<string, string>();
  let turn = Promise.resolve();

  const pass = async (only?: string): Promise<void> => {
    const stillDeclined = only === undefined ? new Map<string, string>() : declined;
    for await (const posted of store.posted(only)) {
      if (scope.aborted) return;
      const { id, xid } = posted;
      const sessionId = isChild(id) ? rootOf(id) : sessionIdOf(id);
      const isNew = sessionId !== undefined && declined.get(id) !== xid;
      if (isNew && (await forward(sessionId).catch((error) => !isUnreadable(error) && Promise.reject(error)))) {
        await store.clearPosted(posted);
      } else stillDeclined.set(id, xid);
    }
    declined = stillDeclined;
  };
  const queuePass = (only?: string): Promise<void> => {
    turn = turn.then(() => (scope.aborted ? undefined : pass(only))).catch(report);
    return turn;
  };

  const stopWatching = store.watch(queuePass);
  void (async () => {
    while (!scope.aborted) await queuePass().then(() => scope.sleep(PASS_MS).catch(() => {}));
  })();
  return () => {
    scope.abort(undefined);
    stopWatching();
    return turn;
  };
}
