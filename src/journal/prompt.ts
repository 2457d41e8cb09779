import {
  type ChatMessage,
  isCall,
  type Message,
  type ToolCallPart,
  type ToolMessage,
  userMessage,
} from '../model/message.js';
import { asText, deepFreeze, type JsonObject } from '../support/json.js';
import { IdIndex, type SavedIndex } from './id-index.js';
import { withoutFiles } from './shorten.js';
import type { Parts } from './snapshots.js';

const MAX_SEARCHED_MESSAGES = 32;

/** For each message that was changed, the one that took its place. */
export type Replacements = Map<Message, Message>;

/** A prompt as it was before a cut. */
export type PromptMark = Pick<Prompt, 'messages' | 'replies' | 'compactedCount' | 'tokensAfterCut'> & {
  readonly cutAt: number;
};

export interface SavedPrompt {
  readonly own: object;
  readonly cutAt: number;
  readonly callIds: SavedIndex | undefined;
}

/** The history as the model sees it. It only grows, until a compaction or the host replaces it. */
export class Prompt {
  messages: Message[] = [];
  /** How many of `messages` are the model's. */
  replies = 0;
  /** How many leading messages were kept through the last compaction. */
  compactedCount = 0;
  /** The first `measuredCount` messages took `measuredTokens`, by the model's last report. */
  measuredCount = 0;
  measuredTokens = 0;
  /** A request has been lost since the last reply. */
  mayHaveBeenSent = false;
  /** The model's first count since the last cut. */
  declare tokensAfterCut?: number | undefined;
  /** A summary has failed, and is not tried again before there are this many replies. */
  declare nextSummaryAt?: number | undefined;
  /** While this is set, each message that is pushed joins it too. */
  declare added?: Message[] | undefined;
  /** Where the last cut or replacement ends. */
  #cutAt = 0;
  /** Every call id of the session, once the history is long or has been cut. Until then it is searched. */
  #callIds: IdIndex | undefined;

  /** How many leading messages the model has answered, with its last reply. */
  get answeredCount(): number {
    return this.messages.findLastIndex(({ role }) => role === 'assistant') + 1;
  }

  /** How many calls the session has had. All must have their results. */
  get callCount(): number {
    return this.#callIds?.size ?? this.messages.filter(({ role }) => role === 'tool').length;
  }

  /** Whether a call of the session has had this id. All must have their results. */
  hasCall(id: string): boolean {
    if (this.#callIds) return this.#callIds.get(id) !== undefined;
    return this.messages.some((message) => message.role === 'tool' && message.callId === id);
  }

  push(message: Message): Message {
    if (this.messages.length > MAX_SEARCHED_MESSAGES) this.#indexCalls();
    if (message.role === 'assistant') {
      this.replies++;
      for (const part of message.content) if (isCall(part)) this.#callIds?.set(part.id);
    }
    this.messages.push(deepFreeze(message));
    this.added?.push(message);
    return message;
  }

  /** Adds a result whose values are frozen already, and may be too large to walk again. */
  pushResult(message: ToolMessage): void {
    this.messages.push(Object.freeze(message));
    this.added?.push(message);
  }

  /** Gives a call of the latest reply, which no prompt has held yet, the input that a person chose. */
  editCall(call: ToolCallPart, input: JsonObject): ToolCallPart {
    const edited = { ...call, input };
    const { content } = this.messages.pop() as ChatMessage;
    this.messages.push(
      deepFreeze({
        role: 'assistant',
        content: content.map((part) => (isCall(part) && part.id === call.id ? edited : part)),
      }),
    );
    return edited;
  }

  dropLastReply(): void {
    this.messages = this.messages.slice(0, -1);
    this.replies--;
    this.mayHaveBeenSent = true;
    this.measuredCount = this.measuredTokens = 0;
  }

  /** Empties those of the latest reply's results that say `text`. Their calls stay, since they have happened. */
  withholdResults(text: string): void {
    const reply = this.messages.findLastIndex(({ role }) => role === 'assistant');
    this.messages = this.messages.map((message, index) =>
      index > reply && message.role === 'tool' && asText(message.output) === text
        ? deepFreeze(withoutFiles({ ...message, output: '[withheld]' }))
        : message,
    );
  }

  measure(tokens: number): void {
    this.measuredCount = this.messages.length;
    this.measuredTokens = tokens;
    if (this.compactedCount > 0) this.tokensAfterCut ??= tokens;
  }

  replace(messages: readonly Message[]): void {
    this.#indexCalls();
    this.messages = [];
    this.replies = this.compactedCount = 0;
    this.#forgetCounts();
    this.#cutAt = messages.length;
    for (const message of messages) {
      if (message.role === 'assistant') this.replies++;
      else if (message.role === 'tool' && !this.hasCall(message.callId)) this.#callIds?.set(message.callId);
      this.messages.push(deepFreeze(message));
    }
  }

  /** Puts a message where the last cut was made, to tell of something that went with it. */
  insertAtCut(message: Message): void {
    this.messages = this.messages.toSpliced(this.#cutAt, 0, deepFreeze(message));
    if (this.answeredCount <= this.#cutAt) return;
    this.compactedCount = this.messages.length;
    this.measuredCount = this.measuredTokens = 0;
  }

  /** Puts what `change` makes of them in place of the messages from `start` up to `end`. */
  shorten(start: number, end: number, change: (message: Message) => Message): Replacements {
    const { answeredCount } = this;
    const replacements: Replacements = new Map();
    this.messages = this.messages.map((message, index) => {
      const replacement = index >= start && index < end ? change(message) : message;
      if (replacement !== message) replacements.set(message, deepFreeze(replacement));
      return replacement;
    });
    if (replacements.size === 0 || start >= answeredCount) return replacements;
    // The replies so far were given to a prompt that is no longer there.
    this.compactedCount = this.messages.length;
    this.#forgetCounts();
    return replacements;
  }

  /** Notes the prompt as it is before a cut, for `goBack`. */
  mark(): PromptMark {
    const { messages, replies, compactedCount, tokensAfterCut } = this;
    return { messages: [...messages], replies, compactedCount, tokensAfterCut, cutAt: this.#cutAt };
  }

  /** Undoes the cuts since `mark`. The user's messages that have come after it stay. */
  goBack({ cutAt, messages, ...counts }: PromptMark): void {
    const known = new Set(messages);
    const later = this.messages.slice(this.messages.findLastIndex((message) => known.has(message)) + 1);
    this.#forgetCounts();
    Object.assign(this, counts, { messages: [...messages, ...later] });
    this.#cutAt = cutAt;
  }

  /** Puts `note` in place of the messages before `keepFrom`, except the `pinned` ones. */
  compact(keepFrom: number, note: string, pinned: ReadonlySet<Message | undefined>): void {
    const head = this.messages.slice(0, keepFrom).filter((message) => pinned.has(message));
    this.replace([...head, userMessage(note), ...this.messages.slice(keepFrom)]);
    this.#cutAt = head.length + 1;
    this.compactedCount = this.messages.length;
  }

  save(parts: Parts): SavedPrompt {
    return { own: { ...this }, cutAt: this.#cutAt, callIds: this.#callIds?.save(parts) };
  }

  restore({ own, cutAt, callIds }: SavedPrompt, parts: Parts): void {
    Object.assign(this, own);
    for (const message of this.messages) deepFreeze(message);
    this.#cutAt = cutAt;
    this.#callIds = callIds && new IdIndex(0).restore(callIds, parts);
  }

  #forgetCounts(): void {
    this.measuredCount = this.measuredTokens = 0;
    if (this.tokensAfterCut ?? this.nextSummaryAt) this.tokensAfterCut = this.nextSummaryAt = undefined;
  }

  #indexCalls(): void {
    if (this.#callIds) return;
    this.#callIds = new IdIndex(0);
    for (const message of this.messages) if (message.role === 'tool') this.#callIds.set(message.callId);
  }
}
