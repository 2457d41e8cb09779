import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, GrammyError, type InlineKeyboard } from 'grammy';
import { type Classification, RetryPolicy, type Run, type RunResult } from 'loopwright';

const MAX_MESSAGE_CHARS = 4096;

/** No markup, so that text stays text. No preview, so that a link from the model is fetched only if someone opens it. */
const PLAIN = { link_preview_options: { is_disabled: true } };

/** A message that is on the screen. */
interface Shown {
  readonly id: number;
  readonly text: string;
}

/** Writes to one chat: in order, and within Telegram's limits on length and rate. */
export class Outbox {
  readonly #api: Api;
  readonly #chatId: number;
  readonly #intervalMs: number;
  readonly #report: (error: unknown) => void;
  /** A write whose answer was lost is sent again too: a message shown twice is better than one never shown. */
  readonly #retry = new RetryPolicy({ maxRetries: 8, maxDelayMs: 300_000, classify });
  #tail: Promise<void> = Promise.resolve();
  #nextWriteAt = 0;

  constructor(api: Api, chatId: number, intervalMs: number, report: (error: unknown) => void) {
    this.#api = api;
    this.#chatId = chatId;
    this.#intervalMs = intervalMs;
    this.#report = report;
    this.#retry.on('retry', ({ error }) => report(error));
  }

  /** Does `work` after all that was queued before it. A failure is reported, and does not hold up the rest. */
  queue(work: () => Promise<void>): Promise<void> {
    this.#tail = this.#tail.then(work).catch(this.#report);
    return this.#tail;
  }

  /** The buttons go under the last page, so they appear only if every page did. */
  async say(text: string, buttons?: InlineKeyboard): Promise<void> {
    const pages = paginate(text);
    for (const [index, page] of pages.entries()) {
      const reply_markup = index === pages.length - 1 ? buttons : undefined;
      await this.#paced(() => this.#api.sendMessage(this.#chatId, page, { ...PLAIN, reply_markup }));
    }
  }

  /** Shows each of a run's replies as it grows. Rejects if the final answer could not be shown. */
  async stream(run: Run): Promise<RunResult> {
    let shown: Shown[] = [];
    let text = '';
    let lastReply: { readonly text: string; readonly shown: Shown[] } | undefined;
    const show = (): Promise<void> => this.#show(shown, text).catch(this.#report);

    for await (const event of run) {
      if (event.type === 'delta' && event.kind === 'text') {
        text += event.text;
        if (performance.now() >= this.#nextWriteAt) await show();
      } else if (event.type === 'retry' && !event.call) {
        text = '';
      } else if (event.type === 'think') {
        text = event.text;
        await show();
        [lastReply, shown, text] = [{ text, shown }, [], ''];
      }
    }
    const result = await run.result;
    await show();
    // The answer is on the screen already, unless a write failed or an earlier process stored it.
    if (result.output) await this.#show(result.output === lastReply?.text ? lastReply.shown : [], result.output);
    return result;
  }

  /** Sends, edits and deletes messages until they read as `text`. */
  async #show(shown: Shown[], text: string): Promise<void> {
    const pages = paginate(text);
    for (const [index, page] of pages.entries()) {
      const old = shown[index];
      if (!old) {
        const sent = await this.#paced(() => this.#api.sendMessage(this.#chatId, page, PLAIN));
        shown.push({ id: sent.message_id, text: page });
      } else if (old.text !== page) {
        await this.#paced(() => this.#api.editMessageText(this.#chatId, old.id, page, PLAIN).catch(unlessUnchanged));
        shown[index] = { id: old.id, text: page };
      }
    }
    for (const { id } of shown.splice(pages.length)) await this.#paced(() => this.#api.deleteMessage(this.#chatId, id));
  }

  async #paced<Value>(write: () => Promise<Value>): Promise<Value> {
    await sleep(Math.max(0, this.#nextWriteAt - performance.now()));
    try {
      return await this.#retry.execute(write);
    } finally {
      this.#nextWriteAt = performance.now() + this.#intervalMs;
    }
  }
}

function classify(error: unknown): Classification {
  if (!(error instanceof GrammyError) || error.error_code >= 500) return { kind: 'transient' };
  if (error.error_code !== 429) return { kind: 'permanent' };
  return { kind: 'rate-limit', retryAfterMs: (error.parameters.retry_after ?? 0) * 1000 };
}

/** Telegram refuses the retry of an edit that had gone through. */
function unlessUnchanged(error: unknown): void {
  if (!(error instanceof GrammyError && error.description.includes('not modified'))) throw error;
}

/** Cuts at a line's end if one is near, and never inside a character. Telegram trims a message, and refuses an empty one. */
function paginate(text: string): string[] {
  const pages: string[] = [];
  for (let rest = text.trim(); rest; ) {
    let page = rest.slice(0, MAX_MESSAGE_CHARS).replace(/[\uD800-\uDBFF]$/, '');
    const lineEnd = page.lastIndexOf('\n');
    if (rest.length > MAX_MESSAGE_CHARS && lineEnd > MAX_MESSAGE_CHARS / 2) page = page.slice(0, lineEnd);
    if (!page) break; // half a character, whose other half is in the next delta
    pages.push(page.trimEnd());
    rest = rest.slice(page.length).trimStart();
  }
  return pages;
}
