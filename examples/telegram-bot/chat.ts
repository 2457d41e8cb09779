import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { InlineKeyboard } from 'grammy';
import {
  type Ending,
  type LoopEvent,
  LoopwrightError,
  type PendingCall,
  type RunResult,
  type Sessions,
  textOf,
} from 'loopwright';
import type { Outbox, Reply } from './outbox.js';

const NOTHING_RUNNING = 'Nothing is running.';
const TOO_LATE = 'That is no longer waiting for a decision.';

export interface ChatOptions {
  readonly sessionId: string;
  /** The forum topic, if the session is one's. */
  readonly threadId: number | undefined;
  readonly outbox: Outbox;
  /** While Telegram may lack the end of a run, this file holds the position in the journal from which to look. */
  readonly unsentFile: string;
}

/** One chat or forum topic: posts what its people write to its session, and shows them what the loop does. */
export class Chat {
  readonly #sessions: Sessions;
  readonly #options: ChatOptions;
  #draft: Reply;
  #lastReply: Reply | undefined;
  #journalLength = 0;

  constructor(sessions: Sessions, options: ChatOptions) {
    this.#sessions = sessions;
    this.#options = options;
    this.#draft = this.#reply('');
  }

  /** Telegram numbers a chat's messages in order, and starts again for another bot. A redelivery adds nothing. */
  async send(text: string, botId: number, number: number): Promise<void> {
    await this.#sessions.send(this.#options.sessionId, text, { messageId: `${botId}:${number}` });
  }

  /** Ends the run that is under way or paused, and those of the messages that wait for their turn. */
  async stop(botId: number, number: number): Promise<void> {
    const { sessionId } = this.#options;
    const session = await this.#sessions.read(sessionId);
    if (!session) return this.say(NOTHING_RUNNING);
    // A redelivered /stop was not meant for a task that came after it.
    for (const entry of session.entries) {
      const [bot, later] = ('messageId' in entry && entry.messageId?.split(':')) || [];
      if (Number(bot) === botId && Number(later) > number) return;
    }
    // A message that steers a run ends with that run.
    const steering = session.entries.flatMap((entry) =>
      entry.type === 'message' && entry.steers ? entry.messageId : [],
    );
    const { queued = [] } = (await this.#sessions.status(sessionId)) ?? {};
    for (const { messageId } of queued) {
      if (!steering.includes(messageId)) await this.#sessions.stop(sessionId, { messageId });
    }
    if (!(await this.#sessions.stop(sessionId)) && queued.length === 0) this.say(NOTHING_RUNNING);
  }

  /** Applies a button's data to this chat's own waiting call, and says what came of it. */
  async decide(data: string): Promise<string> {
    const { sessionId } = this.#options;
    const [verdict, key] = data.split(':');
    const call = (await this.#sessions.status(sessionId))?.pending.find((call) => this.#keyOf(call) === key);
    if (!call) return TOO_LATE;
    try {
      await this.#sessions.decide(sessionId, call.callId, verdict === 'yes');
      return verdict === 'yes' ? 'Approved.' : 'Denied.';
    } catch (error) {
      if (error instanceof LoopwrightError && error.code === 'not_pending') return TOO_LATE;
      throw error;
    }
  }

  say(text: string): void {
    this.#options.outbox.update(this.#reply(text));
  }

  /** Takes the events of the session's own runs. */
  onEvent(event: LoopEvent<string>): void {
    const { outbox, unsentFile } = this.#options;
    if (event.type === 'delta' && event.kind === 'text') {
      this.#draft.text += event.text;
      outbox.update(this.#draft);
    } else if (event.type === 'retry' && !event.call) {
      this.#draft.text = '';
    } else if (event.type === 'think') {
      this.#draft.text = event.text;
      outbox.update(this.#draft);
      [this.#lastReply, this.#draft] = [this.#draft, this.#reply('')];
    } else if (event.type === 'checkpoint') {
      this.#journalLength = event.length;
      if (!existsSync(unsentFile)) writeFileSync(unsentFile, String(event.length));
    } else if (event.type === 'end') {
      const { result } = event;
      // The answer is on the screen already, unless a write failed or an earlier process stored it.
      const answer = result.output === this.#lastReply?.text ? this.#lastReply : this.#reply(result.output);
      [this.#lastReply, this.#draft] = [undefined, this.#reply('')];
      // The runner tries again after a failure of the store.
      if (result.reason !== 'store_error') this.#deliver([answer, this.#notice(result)]);
    }
  }

  /** Sends the answers that an earlier process may not have, and asks again for an approval. */
  async sendUnsent(): Promise<void> {
    const { sessionId, unsentFile, outbox } = this.#options;
    if (existsSync(unsentFile)) {
      const { entries = [] } = (await this.#sessions.read(sessionId)) ?? {};
      // A crash can leave the file empty. Only the last entry is looked at then.
      const from = Number(readFileSync(unsentFile, 'utf8')) || entries.length - 1;
      const replies: Reply[] = [];
      let answer = '';
      for (const [position, entry] of entries.entries()) {
        if (entry.type === 'run') answer = '';
        if (entry.type === 'reply') answer = textOf(entry.content);
        if (entry.type !== 'end' || position < from || entry.ending.status === 'paused') continue;
        if (entry.ending.reason !== 'superseded') replies.push(this.#reply(answer), this.#notice(entry.ending));
      }
      this.#journalLength = entries.length;
      this.#deliver(replies);
    }
    const status = await this.#sessions.status(sessionId);
    const call = status?.state === 'paused' && status.pending.find(({ callId }) => !status.waiting.includes(callId));
    if (call) outbox.update(this.#question(call));
  }

  /** Shows the replies, and then notes that Telegram has all that the journal holds now. */
  #deliver(replies: readonly Reply[]): void {
    const { outbox, unsentFile } = this.#options;
    const length = this.#journalLength;
    outbox.queue(replies, () => {
      if (this.#journalLength === length) rmSync(unsentFile, { force: true });
      else writeFileSync(unsentFile, String(length));
    });
  }

  #notice(ending: Ending | RunResult): Reply {
    if (ending.status === 'stopped') return this.#reply(`Stopped (${ending.reason}).`);
    if (ending.status === 'failed') return this.#reply(`Failed (${ending.reason}). The bot's log has the details.`);
    if (ending.reason === 'rate_limited') {
      return this.#reply(`The model is busy. I will go on at ${new Date(ending.resumeAt).toUTCString()}.`);
    }
    // One question at a time: a decision resumes the run, which pauses again for the next.
    const call = ending.reason === 'approval' && ending.pending[0];
    return call ? this.#question(call) : this.#reply('');
  }

  #question(call: PendingCall): Reply {
    const key = this.#keyOf(call);
    const buttons = new InlineKeyboard().text('Approve', `yes:${key}`).text('Deny', `no:${key}`);
    // Invisible characters are spelt out, so that the person reads what the tool will get.
    const input = JSON.stringify(call.input, null, 2).replace(/[\p{Cf}\p{DI}\p{Zl}\p{Zp}\x7f-\x9f]/gu, encodeURI);
    return { ...this.#reply(`May I run ${call.name}?\n${input}`), buttons };
  }

  #reply(text: string): Reply {
    return { text, threadId: this.#options.threadId, shown: [] };
  }

  /** Ties a button to one chat, one call and its input, within the 64 bytes that a button can carry. */
  #keyOf({ callId, name, input }: PendingCall): string {
    return createHash('sha256')
      .update(JSON.stringify([this.#options.sessionId, callId, name, input]))
      .digest('base64url');
  }
}
