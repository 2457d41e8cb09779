import type { SessionStatus } from '../../../index.js';
import { isBlank } from '../../../support/text.js';
import type { UIChunk, UIPart } from '../history/types.js';
import { type AnyLoop, guardrailsOf } from './guardrails.js';
import { type Draft, liveOf } from './live.js';
import { MessageWriter } from './message-writer.js';
import { Transcript } from './transcript.js';
import { hasReply, isOver, metadataOf, REPLY_SUFFIX, type Turn } from './turns.js';

/** How often the store is asked what other processes have written. */
const POLL_MS = 200;

/** A session that has been read to its end, from far enough back to have the turn that is wanted. */
export interface Reading {
  readonly loop: AnyLoop;
  readonly sessionId: string;
  readonly transcript: Transcript;
}

/** Reads the latest run, and the rest of the journal only if the message is not there. */
export async function readSession(
  loop: AnyLoop,
  { sessionId, runStart }: Pick<SessionStatus, 'sessionId' | 'runStart'>,
  messageId?: string,
): Promise<Reading> {
  const read = (from: number): Promise<Transcript> =>
    new Transcript(loop.sessions, sessionId, guardrailsOf(loop), from).catchUp();
  const latest = await read(runStart);
  const isEnough = runStart === 0 || messageId === undefined || latest.turns.byId.has(messageId);
  return { loop, sessionId, transcript: isEnough ? latest : await read(0) };
}

/** Follows a session for one client. It yields chunks in batches, and an empty batch when nothing has happened. */
export class SessionFollower {
  readonly #reading: Reading;
  readonly #streamsText: boolean;
  readonly #signal: AbortSignal;
  #polledAt = performance.now();
  #changed: Promise<void> | undefined;
  #isGone = false;
  #draft: Draft | undefined;

  constructor(reading: Reading, streamText: boolean, signal: AbortSignal) {
    this.#reading = reading;
    this.#streamsText = streamText && !reading.transcript.guardrails.answers;
    this.#signal = signal;
  }

  /** One message's answer, less the parts that the client has. */
  async *answer(turn: Turn, shown: readonly UIPart[] = []): AsyncGenerator<UIChunk[]> {
    yield* this.#parts(turn, shown);
    yield this.#closing(turn, true);
  }

  /** The latest answer from its start, and then those to the messages that wait behind it. */
  async *latest(): AsyncGenerator<UIChunk[]> {
    const { begun } = this.#reading.transcript.turns;
    for (let index = Math.max(0, begun.length - 1); ; index++) {
      while (!begun[index] && (await this.#expectsMore())) yield await this.#next();
      const turn = begun[index];
      if (!turn) return;
      yield* this.#parts(turn, []);
      const goesOn = isOver(turn) && (index + 1 < begun.length || (await this.#expectsMore()));
      yield this.#closing(turn, !goesOn);
      if (!goesOn) return;
    }
  }

  async *#parts(turn: Turn, shown: readonly UIPart[]): AsyncGenerator<UIChunk[]> {
    const { loop, sessionId, transcript } = this.#reading;
    const writer = new MessageWriter(shown);
    let hasStarted = false;
    while (!this.#isEnded) {
      const isLive = turn === transcript.current && !turn.ending;
      const progress = transcript.guardrails.results ? undefined : liveOf(loop).runs.get(sessionId)?.progress;
      const chunks = writer.update(turn.parts, isLive ? this.#draftStep() : [], isLive ? progress : undefined);
      if (!hasStarted && (chunks.length > 0 || hasReply(turn))) {
        hasStarted = true;
        const messageMetadata = { status: 'running', reason: null } as const;
        chunks.unshift({ type: 'start', messageId: turn.id + REPLY_SUFFIX, messageMetadata });
      }
      yield chunks;
      if (isOver(turn) || (turn.ending && (await this.#waitsForClient()))) return;
      await this.#next();
    }
  }

  #closing(turn: Turn, isLast: boolean): UIChunk[] {
    if (this.#isEnded) return [{ type: 'error', errorText: 'The chat was deleted.' }];
    const { ending } = turn;
    const finish: UIChunk = { type: 'finish', ...(hasReply(turn) && { messageMetadata: metadataOf(turn) }) };
    // The ending's own message may quote a provider or a store.
    const hasFailed = isLast && ending?.status === 'failed' && ending.reason !== 'superseded';
    return hasFailed ? [finish, { type: 'error', errorText: `The run failed: ${ending.reason}.` }] : [finish];
  }

  get #isEnded(): boolean {
    return this.#isGone || this.#reading.transcript.isReplaced || this.#signal.aborted;
  }

  #draftStep(): UIPart[] {
    const { position, lastReplyAt } = this.#reading.transcript;
    const draft = this.#draft;
    if (!draft || draft.after <= lastReplyAt || draft.after > position) return [];
    const parts = draft.parts.filter(({ text }) => !isBlank(text));
    return parts.length > 0 ? [{ type: 'step-start' }, ...parts] : [];
  }

  /** A pause for a job, a time or a runner is waited out. The status knows what has expired or been overtaken. */
  async #waitsForClient(): Promise<boolean> {
    const { loop, sessionId, transcript } = this.#reading;
    const { questions } = transcript;
    const status = questions.length > 0 ? await loop.sessions.status(sessionId) : undefined;
    const isAsked = (callId: string): boolean =>
      questions.some(({ id, approval }) => callId === id || callId === approval?.id);
    return status?.length === transcript.position && status.pending.some(({ callId }) => isAsked(callId));
  }

  async #expectsMore(): Promise<boolean> {
    const { loop, sessionId, transcript } = this.#reading;
    const status = this.#isEnded ? undefined : await loop.sessions.status(sessionId);
    return status !== undefined && (status.length > transcript.position || status.queued.some(({ at }) => !at));
  }

  /** Waits for news, and reads the journal unless the news is only a delta. */
  async #next(): Promise<[]> {
    const { loop, sessionId, transcript } = this.#reading;
    await this.#changed;
    // The next wait begins now, so that no event goes unheard during the read.
    this.#changed = liveOf(loop).changed(sessionId, POLL_MS, this.#signal);
    const run = liveOf(loop).runs.get(sessionId);
    // Taken first: if the run has dropped its draft, the read that follows finds the reply.
    if (this.#streamsText) this.#draft = run?.draft;
    if (performance.now() - this.#polledAt >= POLL_MS) {
      const status = await loop.sessions.status(sessionId);
      this.#isGone = !status || status.length < transcript.position;
      this.#polledAt = performance.now();
    } else if (run && run.length <= transcript.position) return [];
    await transcript.catchUp();
    return [];
  }
}
