import { createHash } from 'node:crypto';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { InlineKeyboard } from 'grammy';
import type { ExecutionLoop, PendingCall, Run, RunResult, Session } from 'loopwright';
import type { Outbox } from './outbox.js';

/** A longer wait for a rate limit is made in steps, since a timer cannot hold every delay. */
const MAX_WAIT_MS = 24 * 60 * 60 * 1000;

/** Telegram numbers a chat's messages in order, and starts again for another bot. */
export interface MessageNumber {
  readonly botId: number;
  readonly number: number;
}

export interface ChatOptions {
  readonly sessionId: string;
  readonly outbox: Outbox;
  /** This file exists from the start of a run until Telegram has its answer, which the journal cannot tell. */
  readonly unsentFile: string;
  readonly report: (error: unknown) => void;
}

/** One chat's session, and the run that is working on it. */
export class Chat {
  readonly #loop: ExecutionLoop;
  readonly #sessionId: string;
  readonly #outbox: Outbox;
  readonly #unsentFile: string;
  readonly #report: (error: unknown) => void;
  #active: { readonly run: Run; readonly controller: AbortController } | undefined;
  #latest: Run | undefined;
  #wakeUp: NodeJS.Timeout | undefined;
  #suspended = false;

  constructor(loop: ExecutionLoop, { sessionId, outbox, unsentFile, report }: ChatOptions) {
    this.#loop = loop;
    this.#sessionId = sessionId;
    this.#outbox = outbox;
    this.#unsentFile = unsentFile;
    this.#report = report;
  }

  /** Steers the run in progress, or begins one. */
  async send(text: string, message: MessageNumber): Promise<void> {
    if ((await this.#storedNumbers(message)).includes(message.number)) return; // a redelivery
    const messageId = `${message.botId}:${message.number}`;

    const run = this.#active?.run;
    if (await run?.steer(text, { messageId })) return;
    await run?.result;
    await this.#begin((signal) => this.#loop.start(text, { sessionId: this.#sessionId, messageId, signal }));
  }

  /** Ends the run at once, or cancels a paused one. */
  async stop(message: MessageNumber): Promise<void> {
    // A redelivered /stop was not meant for a task that came after it.
    if ((await this.#storedNumbers(message)).some((number) => number > message.number)) return;
    const active = this.#active;
    active?.controller.abort();
    const result = await active?.run.result;
    if (result && result.status !== 'paused') return;
    if ((await this.#read())?.ending?.status !== 'paused') return this.say('Nothing is running.');
    await this.#begin((signal) => {
      const run = this.#loop.startResume(this.#sessionId, { signal });
      run.stop();
      return run;
    });
  }

  /** Applies a button's data to this chat's own waiting call, and says what came of it. */
  async decide(data: string): Promise<string> {
    const [verdict, key] = data.split(':');
    const ending = (await this.#read())?.ending;
    const waiting = ending?.status === 'paused' && ending.reason === 'approval' ? ending.pending : [];
    const call = waiting.find((call) => this.#keyOf(call) === key);
    if (!call) return 'That is no longer waiting for a decision.';
    const approvals = { [call.callId]: verdict === 'yes' };
    await this.#begin((signal) => this.#loop.startResume(this.#sessionId, { approvals, signal }));
    return verdict === 'yes' ? 'Approved.' : 'Denied.';
  }

  /** Continues a run that crashed or paused, asks again for an approval, or sends an answer that may not have arrived. */
  async resume(): Promise<void> {
    const session = await this.#read();
    if (!session || this.#active) return;
    if (session.ending && session.ending.status !== 'paused' && !existsSync(this.#unsentFile)) return;
    await this.#begin((signal) => this.#loop.startResume(this.#sessionId, { signal }));
  }

  /** Pauses the run after its current iteration, and waits until the chat has been told all that there is. */
  async suspend(): Promise<void> {
    this.#suspended = true;
    clearTimeout(this.#wakeUp);
    this.#active?.run.suspend();
    await this.#outbox.queue(async () => {});
  }

  say(text: string): void {
    this.#outbox.queue(() => this.#outbox.say(text));
  }

  #read(): Promise<Session | undefined> {
    return this.#loop.sessions.read(this.#sessionId);
  }

  /** The numbers of this bot's messages in the journal. If that is unreadable, a run will tell the chat so. */
  async #storedNumbers({ botId }: MessageNumber): Promise<number[]> {
    const session = await this.#read().catch(() => undefined);
    return (session?.entries ?? []).flatMap((entry) => {
      const [bot, number] = ('messageId' in entry && entry.messageId?.split(':')) || [];
      return Number(bot) === botId ? [Number(number)] : [];
    });
  }

  /** Resolves once the run's first write is stored. The run goes on in the background. */
  async #begin(start: (signal: AbortSignal) => Run): Promise<void> {
    clearTimeout(this.#wakeUp);
    try {
      writeFileSync(this.#unsentFile, '');
    } catch (error) {
      this.#report(error); // no reason to drop the message
    }
    const controller = new AbortController();
    const run = start(controller.signal);
    if (this.#suspended) run.suspend();
    this.#active = { run, controller };
    this.#latest = run;
    const ended = run.result.then((result) => {
      if (this.#active?.run !== run) return;
      this.#active = undefined;
      if (result.status !== 'paused' || result.reason !== 'rate_limited' || this.#suspended) return;
      const waitMs = Math.min(result.resumeAt - Date.now(), MAX_WAIT_MS);
      this.#wakeUp = setTimeout(() => this.resume().catch(this.#report), waitMs);
    });
    this.#outbox.queue(async () => {
      await this.#conclude(await this.#outbox.stream(run));
      if (this.#latest === run) rmSync(this.#unsentFile, { force: true });
    });
    await Promise.race([ended, new Promise((resolve) => run.on('checkpoint', resolve))]);
  }

  async #conclude(result: RunResult): Promise<void> {
    if (result.status === 'stopped') return this.#outbox.say(`Stopped (${result.reason}).`);
    if (result.status === 'failed') {
      this.#report(result.error);
      return this.#outbox.say(`Failed (${result.reason}). The bot's log has the details.`);
    }
    if (result.reason === 'rate_limited') {
      return this.#outbox.say(`The model is busy. I will go on at ${new Date(result.resumeAt).toUTCString()}.`);
    }
    // One question at a time: a decision resumes the run, which pauses again for the next.
    const call = result.reason === 'approval' && result.pending[0];
    if (!call) return;
    const key = this.#keyOf(call);
    const buttons = new InlineKeyboard().text('Approve', `yes:${key}`).text('Deny', `no:${key}`);
    // Invisible characters are spelt out, so that the person reads what the tool will get.
    const input = JSON.stringify(call.input, null, 2).replace(/[\p{Cf}\p{DI}\p{Zl}\p{Zp}\x7f-\x9f]/gu, encodeURI);
    await this.#outbox.say(`May I run ${call.name}?\n${input}`, buttons);
  }

  /** Ties a button to one chat, one call and its input, within the 64 bytes that a button can carry. */
  #keyOf({ callId, name, input }: PendingCall): string {
    return createHash('sha256')
      .update(JSON.stringify([this.#sessionId, callId, name, input]))
      .digest('base64url');
  }
}
