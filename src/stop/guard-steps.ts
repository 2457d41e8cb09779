import * as z from 'zod/mini';
import { type CallStatus, type Message, type MessagePart, userMessage } from '../model/message.js';
import type { BilledUsage } from '../model/usage.js';
import { describeError } from '../support/errors.js';
import { deepFreeze, isObject, type Json, type JsonObject, toJson } from '../support/json.js';
import { identifier } from '../support/options.js';
import { isBlank } from '../support/text.js';
import type { Iteration } from './views.js';

/** A call that a model made. Before it has run, it has no `output` or `status`. */
export interface GuardCall {
  readonly name: string;
  /** Default: one is made up. */
  readonly callId?: string | undefined;
  /** Conditions see anything but an object as `{ input }`. */
  readonly input?: unknown;
  readonly output?: unknown;
  /** Default `ok`. */
  readonly status?: CallStatus | undefined;
  /** The call waits for something, so `stuck` lets it repeat. */
  readonly polling?: boolean | undefined;
}

/** A model's reply, and the calls in it. */
export interface GuardReply {
  readonly text?: string | undefined;
  readonly calls?: readonly GuardCall[] | undefined;
  readonly usage?: BilledUsage | undefined;
  readonly modelId?: string | undefined;
  /** A message that the user sent just before this reply. */
  readonly user?: string | undefined;
}

/** A reply whose calls have run. */
export interface GuardStep extends GuardReply {
  /** The run ends with this step. It is counted, and no check follows it. */
  readonly final?: boolean | undefined;
}

export const callStatus = z.enum(['ok', 'error', 'denied', 'skipped', 'unknown']);

const callSchema = z.strictObject({
  name: z.string(),
  callId: z.optional(z.string()),
  input: z.optional(z.unknown()),
  output: z.optional(z.unknown()),
  status: z.optional(callStatus),
  polling: z.optional(z.boolean()),
});

export const replySchema = z.strictObject({
  text: z.optional(z.string()),
  calls: z.optional(z.array(callSchema)),
  usage: z.optional(z.custom(isObject, 'expected { inputTokens, outputTokens }')),
  modelId: z.optional(identifier),
  user: z.optional(z.string()),
});

export const stepSchema = z.extend(replySchema, { final: z.optional(z.boolean()) });

export type KeptCall = {
  readonly callId: string;
  readonly name: string;
  readonly input: JsonObject;
  readonly status: CallStatus;
  readonly output: Json;
  readonly polling: boolean;
};

/** A step as a guard keeps and saves it. */
export type KeptStep = {
  /** What the user said before the reply, or `''`. */
  readonly user: string;
  /** What the model was told before the reply. */
  readonly nudges: readonly string[];
  readonly text: string;
  readonly calls: readonly KeptCall[];
};

/** What a guard knows of its host's conversation. It holds frozen copies, which the host cannot change afterwards. */
export class GuardHistory {
  readonly task: string;
  readonly steps: KeptStep[] = [];
  /** The reply whose calls have yet to finish. */
  open: KeptStep | undefined;
  /** The nudges given since the last step. */
  told: readonly string[] = [];
  last: Iteration | undefined;
  readonly #polling: readonly string[];
  readonly #callIds = new Set<string>();
  /** The messages of the first `#shown` steps. They are made only for a condition that reads them. */
  readonly #messages: Message[];
  #shown = 0;

  constructor(task: string, polling: readonly string[]) {
    this.task = task.toWellFormed();
    this.#polling = polling;
    this.#messages = said([this.task]);
  }

  /** Copies a step. If its reply is open, only the calls are taken from `given`. */
  keep(given: GuardReply): KeptStep {
    const ids: string[] = [];
    const calls = (given.calls ?? []).map((call, index): KeptCall => {
      // Some servers number the calls of every reply from the start, and a history needs each id to be unique.
      let callId = call.callId?.toWellFormed() || `call_${this.steps.length + 1}_${index + 1}`;
      while (this.#callIds.has(callId) || ids.includes(callId)) callId += `_${this.steps.length + 1}`;
      ids.push(callId);
      const input = readable(call.input ?? {});
      return {
        callId,
        name: call.name.toWellFormed(),
        input: isObject(input) ? (input as JsonObject) : { input },
        status: call.status ?? 'ok',
        output: readable(call.output),
        polling: call.polling ?? this.#polling.includes(call.name),
      };
    });
    const { user = '', text = '' } = this.open ?? given;
    return { user: isBlank(user) ? '' : user.toWellFormed(), nudges: this.told, text: text.toWellFormed(), calls };
  }

  finish(step: KeptStep): Iteration {
    for (const { callId } of step.calls) this.#callIds.add(callId);
    this.last = { text: step.text, calls: step.calls, afterUser: this.steps.length === 0 || step.user !== '' };
    this.steps.push(deepFreeze(step));
    this.open = undefined;
    this.told = [];
    return this.last;
  }

  messages(): Message[] {
    for (const step of this.steps.slice(this.#shown)) this.#messages.push(...messagesOf(step));
    this.#shown = this.steps.length;
    const { open, told } = this;
    return this.#messages.concat(open ? messagesOf(withResults(open, 'skipped', UNFINISHED)) : said(told));
  }
}

const UNFINISHED = 'Not run: the run is unfinished.';

export function withResults(step: KeptStep, status: CallStatus, output: string): KeptStep {
  return { ...step, calls: step.calls.map((call) => ({ ...call, status, output })) };
}

/** A host's tool may return anything, and a guard must not fail the run over it. */
function readable(value: unknown): Json {
  try {
    return toJson(value);
  } catch (error) {
    return `A value that cannot be read as JSON: ${describeError(error)}`;
  }
}

function said(texts: readonly string[]): Message[] {
  return texts.filter((text) => !isBlank(text)).map((text) => deepFreeze(userMessage(text)));
}

function messagesOf({ user, nudges, text, calls }: KeptStep): Message[] {
  const content: MessagePart[] = calls.map(({ callId, name, input }) => ({
    type: 'tool-call',
    id: callId,
    name,
    input,
  }));
  if (!isBlank(text)) content.unshift({ type: 'text', text });
  const reply: Message[] = content.length > 0 ? [{ role: 'assistant', content }] : [];
  const results = calls.map(
    ({ callId, name, output, status }): Message => ({ role: 'tool', callId, name, output, status }),
  );
  return [...said([user, ...nudges]), ...deepFreeze([...reply, ...results])];
}
