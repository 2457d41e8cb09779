import { isChild, rootOf, sessionIdOf, sessionKey } from '../../journal/keys.js';
import { ifUnreadable } from '../../runner/driver.js';
import type { Journals } from '../../sessions/journals.js';
import type { PostgresCheckpointStore } from '../../stores/postgres/store.js';
import { Scope } from '../../support/scope.js';
import { Turns } from '../../support/turns.js';
import type { Jobs } from './jobs.js';
import type { Stop } from './take-jobs.js';

const RETRY_MS = 2000;
/** All passes wait in this one line. */
const PASSES = 'passes';

/** Makes the job for a post. Until then, or if the session is another queue's, the store keeps a record of the post. */
export async function scheduleForPost(
  jobs: Jobs,
  store: PostgresCheckpointStore,
  journals: Journals,
  sessionId: string,
): Promise<void> {
  const { value: posted } = await store.posted(sessionKey(sessionId))[Symbol.asyncIterator]().next();
  if (((await journals.read(sessionId)).route?.queue ?? jobs.queue) !== jobs.queue) return;
  await jobs.schedule(sessionId);
  if (posted) await store.clearPosted(posted);
}

/**
 * Offers `forward` each session with a post that nobody has made a job for, and clears the record of the post if it
 * answers that it has. Returns a function that stops this.
 */
export function forwardPosts(
  store: PostgresCheckpointStore,
  forward: (sessionId: string) => Promise<boolean>,
  report: (error: unknown) => void,
): Stop {
  const scope = new Scope();
  const turns = new Turns();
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
    turns.inTurn(PASSES, () => pass(only)).catch(retry);
  };
  scope.add({ abort: store.watch(queuePass) });
  queuePass();
  return () => {
    scope.abort(undefined);
    return turns.inTurn(PASSES, async () => {});
  };
}
