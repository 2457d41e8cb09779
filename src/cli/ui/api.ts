import type { Decision, Resolution } from '../../index.js';
import { isChild, rootOf } from '../../journal/keys.js';
import type { OpenedStore } from '../open-store.js';
import { isBetweenRounds, type Row } from '../overview.js';
import { stopSession } from '../stop-session.js';
import { firstOfEachKind, listView, summaryOf } from './list-view.js';
import { LiveRows, needsOf } from './live-rows.js';
import type { Received, Replies, Route, SessionView } from './protocol.js';
import { type Bytes, Refusal } from './replies.js';
import { StepCache } from './step-cache.js';
import { readImage, readStep } from './step-detail.js';

export type Api = {
  readonly [Name in Route]: (request: Received<Name>) => Promise<Name extends 'image' ? Bytes : Replies[Name]>;
};

const NEEDS_OF_EACH_KIND = 50;

/** What the page may ask of a store, until `signal` aborts. */
export function createApi(source: OpenedStore, signal: AbortSignal): Api {
  const { sessions } = source;
  const live = new LiveRows(source, signal);
  const steps = new StepCache(sessions, signal);
  // The list is being read while the user opens the address.
  void live.reading.advance();

  async function existing(sessionId: string): Promise<Row> {
    const row = await live.read(sessionId);
    if (!row) throw new Refusal(404, 'unknown_session', 'This store has no such session');
    return row;
  }

  return {
    list: (request) => listView(live, source.name, request),
    async session({ sessionId }) {
      // The list is what learns of a new trigger.
      void live.reading.advance();
      const row = await existing(sessionId);
      const parentId = isChild(sessionId) ? rootOf(sessionId) : undefined;
      return {
        ...summaryOf(row),
        needs: firstOfEachKind(needsOf({ ...row, needs: [...row.needs, ...row.sleeps] }), NEEDS_OF_EACH_KIND),
        queued: row.queued,
        parentId,
        stoppable: stoppableIn(row),
      };
    },
    timeline: (request) => steps.of(request.sessionId).view(request),
    async step({ sessionId, id }) {
      const item = steps.of(sessionId).find(id);
      if (!item) throw new Refusal(404, 'not_found', 'This step has not been read yet. Open it again');
      return readStep(sessions, sessionId, item);
    },
    image: (request) => readImage(sessions, request),
    async decide({ sessionId, callId, decision }) {
      await sessions.decide(sessionId, callId, decision as Decision);
      return null;
    },
    async resolve({ sessionId, callId, result }) {
      await sessions.resolve(sessionId, callId, result as Resolution);
      return null;
    },
    async send({ sessionId, text, messageId }) {
      await existing(sessionId);
      await sessions.send(sessionId, text, { messageId });
      return null;
    },
    stop: async ({ sessionId }) => Boolean(await stopSession(source, sessionId)),
  };
}

function stoppableIn({ state, triggers, status }: Row): SessionView['stoppable'] {
  if (['running', 'crashed', 'paused', 'queued'].includes(state)) return 'run';
  return status && triggers.some(isBetweenRounds) ? 'rounds' : undefined;
}
