import type { Ending } from '../../../index.js';
import { isBlank } from '../../../support/text.js';
import type { UIChunk, UIPart, UIToolPart } from '../history/types.js';
import { type Draft, liveRunsOf } from './live-runs.js';
import type { LoadedChat } from './load-chat.js';
import { MessageWriter } from './message-writer.js';
import { hasReply, isOver, metadataOf, REPLY_SUFFIX, type Turn } from './turns.js';

/** How often the store is asked what other processes have written. */
const POLL_MS = 200;

/** Streams a session to one client. It yields chunks in batches, and an empty batch when nothing has happened. */
export class ChatStreamer {
  readonly #chat: LoadedChat;
  readonly #streamsText: boolean;
  readonly #signal: AbortSignal;
  #polledAt = performance.now();
  #changed: Promise<void> | undefined;
  #isGone = false;
  #draft: Draft | undefined;

  constructor(chat: LoadedChat, streamText: boolean, signal: AbortSignal) {
    this.#chat = chat;
    this.#streamsText = streamText && !chat.transcript.guardrails.answers;
    this.#signal = signal;
  }

  /** One message's answer, less the parts that the client has. The calls in `passedOver` are not the client's to answer. */
  async *answer(
    turn: Turn,
    shown: readonly UIPart[] = [],
    passedOver: readonly string[] = [],
  ): AsyncGenerator<UIChunk[]> {
    yield* this.#parts(turn, shown, passedOver);
    yield this.#closing(turn, true);
  }

  /** The latest answer from its start, and then those to the messages that wait behind it. */
  async *latest(): AsyncGenerator<UIChunk[]> {
    const { begun } = this.#chat.transcript.turns;
    for (let index = Math.max(0, begun.length - 1); ; index++) {
      while (!begun[index] && (await this.#expectsMore())) yield await this.#next();
      const turn = begun[index];
      if (!turn) return;
      yield* this.#parts(turn, [], []);
      const goesOn = isOver(turn) && (index + 1 < begun.length || (await this.#expectsMore()));
      yield this.#closing(turn, !goesOn);
      if (!goesOn) return;
    }
  }

  async *#parts(turn: Turn, shown: readonly UIPart[], passedOver: readonly string[]): AsyncGenerator<UIChunk[]> {
    const { loop, sessionId, transcript } = this.#chat;
    const writer = new MessageWriter(shown);
    const { results, checkedTools } = transcript.guardrails;
    const progressOf = ({ type, toolCallId }: UIToolPart): unknown =>
      results || checkedTools.some((name) => type === `tool-${name}`)
        ? undefined
        : liveRunsOf(loop).runs.get(sessionId)?.progress.get(toolCallId);
    let hasStarted = false;
    while (!this.#isEnded) {
      const isLive = turn === transcript.current && !turn.ending;
      const chunks = writer.update(turn.parts, isLive ? this.#draftStep() : [], isLive ? progressOf : undefined);
      if (!hasStarted && (chunks.length > 0 || hasReply(turn))) {
        hasStarted = true;
        const messageMetadata = { status: 'running', reason: null } as const;
        chunks.unshift({ type: 'start', messageId: turn.id + REPLY_SUFFIX, messageMetadata });
      }
      yield chunks;
      if (isOver(turn) || (turn.ending && (await this.#waitsForClient(turn.ending, passedOver)))) return;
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
    return this.#isGone || this.#chat.transcript.isReplaced || this.#signal.aborted;
  }

  #draftStep(): UIPart[] {
    const { position, lastReplyAt } = this.#chat.transcript;
    const draft = this.#draft;
    if (!draft || draft.after <= lastReplyAt || draft.after > position) return [];
    const parts = draft.parts.filter(({ text }) => !isBlank(text));
    return parts.length > 0 ? [{ type: 'step-start' }, ...parts] : [];
  }

  /** A pause for a job, a time or a runner is waited out. The status knows what has expired or been overtaken. */
  async #waitsForClient({ reason }: Ending, passedOver: readonly string[]): Promise<boolean> {
    // No runner takes a fork up until it has a message.
    if (reason === 'forked') return !(await this.#expectsMore());
    const { loop, sessionId, transcript } = this.#chat;
    const questions = transcript.questions.filter(({ id }) => !passedOver.includes(id));
    const status = questions.length > 0 ? await loop.sessions.status(sessionId) : undefined;
    const isAsked = (callId: string): boolean =>
      questions.some(({ id, approval }) => callId === id || callId === approval?.id);
    return status?.length === transcript.position && status.pending.some(({ callId }) => isAsked(callId));
  }

  async #expectsMore(): Promise<boolean> {
    const { loop, sessionId, transcript } = this.#chat;
    const status = this.#isEnded ? undefined : await loop.sessions.status(sessionId);
    return status !== undefined && (status.length > transcript.position || status.queued.some(({ at }) => !at));
  }

  /** Waits for news, and reads the journal unless the news is only a delta. */
  async #next(): Promise<[]> {
    const { loop, sessionId, transcript } = this.#chat;
    await this.#changed;
    // The next wait begins now, so that no event goes unheard during the read.
    this.#changed = liveRunsOf(loop).changed(sessionId, POLL_MS, this.#signal);
    const run = liveRunsOf(loop).runs.get(sessionId);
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
