import type { SessionStatus } from '../../../index.js';
import { guardrailsOf } from '../../../loop/guardrails.js';
import type { AnyLoop } from './any-loop.js';
import { Transcript } from './transcript.js';

/** A session that has been read to its end, from far enough back to have the turn that is wanted. */
export interface LoadedChat {
  readonly loop: AnyLoop;
  readonly sessionId: string;
  readonly transcript: Transcript;
}

/** Reads the latest run, and the rest of the journal only if the message is not there. */
export async function loadChat(
  loop: AnyLoop,
  { sessionId, runStart }: Pick<SessionStatus, 'sessionId' | 'runStart'>,
  messageId?: string,
): Promise<LoadedChat> {
  const read = (from: number): Promise<Transcript> =>
    new Transcript(loop.sessions, sessionId, guardrailsOf(loop), from).catchUp();
  const latest = await read(runStart);
  const isEnough = runStart === 0 || messageId === undefined || latest.turns.byId.has(messageId);
  return { loop, sessionId, transcript: isEnough ? latest : await read(0) };
}
