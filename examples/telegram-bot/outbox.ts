import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, GrammyError, type InlineKeyboard } from 'grammy';
import { type Classification, RetryPolicy } from 'loopwright';

const MAX_MESSAGE_CHARS = 4096;

/** No markup, so that text stays text. No preview, so that a link from the model is fetched only if someone opens it. */
const PLAIN = { link_preview_options: { is_disabled: true } };

/** A text for the chat. It can change after it has been shown, and takes as many messages as it needs: none if empty. */
export interface Reply {
  text: string;
  readonly threadId: number | undefined;
  /** They go under the last page, so they appear only if every page did. */
  readonly buttons?: InlineKeyboard;
  /** Its messages on the screen. */
  readonly shown: { readonly id: number; text: string }[];
}

/** Writes to one chat: in order, and within Telegram's limits on length and rate. */
export class Outbox {
  readonly #api: Api;
  readonly #chatId: number;
  readonly #intervalMs: number;
  readonly #report: (error: unknown) => void;
  /** A write whose answer was lost is sent again too: a message shown twice is better than one never shown. */
  readonly #retry = new RetryPolicy({ maxRetries: 8, maxDelayMs: 300_000, classify });
  readonly #changed = new Set<Reply>();
  #tail: Promise<void> = Promise.resolve();
  #nextWriteAt = 0;

  constructor(api: Api, chatId: number, intervalMs: number, report: (error: unknown) => void) {
    this.#api = api;
    this.#chatId = chatId;
    this.#intervalMs = intervalMs;
    this.#report = report;
    this.#retry.on('retry', ({ error }) => report(error));
  }

  /** Shows a reply as it reads when its turn comes, however often it has changed by then. */
  update(reply: Reply): void {
    if (this.#changed.has(reply)) return;
    this.#changed.add(reply);
    this.queue([reply]);
  }

  /** Shows replies after all that was queued before. A failure is reported, and then `onShown` is not called. */
  queue(replies: readonly Reply[], onShown?: () => void): void {
    this.#tail = this.#tail
      .then(async () => {
        for (const reply of replies) await this.#show(reply);
        onShown?.();
      })
      .catch(this.#report);
  }

  /** Resolves once all that is queued has been shown, or has failed. */
  flush(): Promise<void> {
    return this.#tail;
  }

  /** Sends, edits and deletes messages until they read as the reply's text. */
  async #show(reply: Reply): Promise<void> {
    await this.#untilNextWrite();
    this.#changed.delete(reply);
    const { text, threadId, buttons, shown } = reply;
    const pages = paginate(text);
    for (const [index, page] of pages.entries()) {
      const old = shown[index];
      if (old && (old.text === page || (await this.#edit(old.id, page)))) {
        old.text = page;
        continue;
      }
      // The pages that follow a lost one are sent afresh too, to stay in order.
      await this.#delete(shown.splice(index));
      const reply_markup = index === pages.length - 1 ? buttons : undefined;
      const options = { ...PLAIN, message_thread_id: threadId, reply_markup };
      const sent = await this.#paced(() => this.#api.sendMessage(this.#chatId, page, options));
      shown.push({ id: sent.message_id, text: page });
    }
    await this.#delete(shown.splice(pages.length));
  }

  /** Resolves to false if the message cannot be edited, as when someone has deleted it. */
  async #edit(id: number, text: string): Promise<boolean> {
    const refusal = await this.#paced(() => this.#api.editMessageText(this.#chatId, id, text, PLAIN).catch(ifRefused));
    // Telegram refuses the retry of an edit that had gone through, and only its words tell that apart.
    return !(refusal instanceof GrammyError) || refusal.description.includes('not modified');
  }

  async #delete(messages: Reply['shown']): Promise<void> {
    for (const { id } of messages) await this.#paced(() => this.#api.deleteMessage(this.#chatId, id).catch(ifRefused));
  }

  async #paced<Value>(write: () => Promise<Value>): Promise<Value> {
    await this.#untilNextWrite();
    try {
      return await this.#retry.execute(write);
    } finally {
      this.#nextWriteAt = performance.now() + this.#intervalMs;
    }
  }

  #untilNextWrite(): Promise<void> {
    return sleep(Math.max(0, this.#nextWriteAt - performance.now()));
  }
}

function classify(error: unknown): Classification {
  if (!(error instanceof GrammyError) || error.error_code >= 500) return { kind: 'transient' };
  if (error.error_code !== 429) return { kind: 'permanent' };
  return { kind: 'rate-limit', retryAfterMs: (error.parameters.retry_after ?? 0) * 1000 };
}

/** Returns a "Bad Request", and throws any other error. */
function ifRefused(error: unknown): GrammyError {
  if (error instanceof GrammyError && error.error_code === 400) return error;
  throw error;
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
