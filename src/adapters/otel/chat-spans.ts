import type { Attributes, Context, Span } from '@opentelemetry/api';
import type { LoopEvent, Message, RunResult } from '../../index.js';
import { addUsageAttributes, errorType, FINISH_REASONS, inputMessages, outputMessages } from './attributes.js';
import type { Operation, SpanWriter } from './span-writer.js';

type Reply = Extract<LoopEvent, { type: 'think' }>;

/** Endings that a model call causes by throwing. */
const MODEL_FAILURES: readonly string[] = ['model_error', 'quota', 'context_overflow', 'rate_limited', 'outage'];

/** A model call that has streamed or been retried, and has not yet replied. */
interface OpenCall {
  readonly retries: { readonly time: number; readonly attributes: Attributes }[];
  firstChunkAt?: number | undefined;
}

/** The spans of one run's model calls. No event marks a call's start, so its span is made when it ends, and dated back. */
export class ChatSpans {
  lastReply: Reply | undefined;
  /** The earliest that a call now under way can have begun; `undefined` while a reply is being dealt with. */
  readyAt: number | undefined = Date.now();
  readonly #spans: SpanWriter;
  readonly #parent: () => Context;
  #open: OpenCall | undefined;
  /** With `captureContent`: what the model has been given since its last reply. */
  #added: Message[] = [];
  /** With `captureContent`: only the run's result has the message that this span answered, so it waits for that. */
  #first: { readonly span: Span; readonly endTime: number } | undefined;

  constructor(spans: SpanWriter, parent: () => Context) {
    this.#spans = spans;
    this.#parent = parent;
  }

  onDelta(): void {
    this.#open ??= { retries: [] };
    this.#open.firstChunkAt ??= Date.now();
  }

  onRetry(attributes: Attributes): void {
    this.#open = { retries: [...(this.#open?.retries ?? []), { time: Date.now(), attributes }] };
  }

  onReply(reply: Reply): void {
    const { modelId, durationMs, usage, finish, content } = reply;
    const spans = this.#spans;
    const endTime = Date.now();
    const chat = this.#start(modelId, endTime - Math.floor(durationMs), this.#added);
    chat.span.setAttributes({
      ...addUsageAttributes({}, usage),
      // Not in the conventions, but Langfuse reads it. A run's span lacks it, so that a trace's sum is right.
      'gen_ai.usage.cost': usage.costUsd,
      'gen_ai.response.finish_reasons': [FINISH_REASONS[finish]],
      ...spans.content(() => ({ 'gen_ai.output.messages': outputMessages(content, finish) })),
    });
    spans.metrics.tokens(usage, chat.attributes);
    if (spans.settings.captureContent && !this.lastReply) {
      spans.measure(chat, endTime);
      this.#first = { span: chat.span, endTime };
    } else spans.end(chat, endTime);
    this.lastReply = reply;
    this.#added = [];
    this.readyAt = undefined;
  }

  /** Notes a message that the next call will be given. */
  addInput(message: Message): void {
    if (this.#spans.settings.captureContent) this.#added.push(message);
  }

  /** No call is under way, and the next can begin now. */
  reset(): void {
    this.#open = undefined;
    this.readyAt = Date.now();
  }

  /** `runInput` is what the run's first call was given, if that is to be recorded. */
  onEnd(result: RunResult<unknown>, runInput: readonly Message[] | undefined): void {
    this.#first?.span.setAttributes({ 'gen_ai.input.messages': runInput && inputMessages(runInput) });
    this.#first?.span.end(this.#first.endTime);
    const hasFailed = this.readyAt !== undefined && MODEL_FAILURES.includes(result.reason);
    if (!this.#open && !hasFailed) return;
    const error = result.status === 'failed' ? result.error : undefined;
    const chat = this.#start(undefined, this.readyAt ?? Date.now(), this.lastReply ? this.#added : runInput);
    this.#spans.fail(chat, error ? errorType(error) : result.reason, error);
    this.#spans.end(chat);
  }

  #start(modelId: string | undefined, startTime: number, input: readonly Message[] | undefined): Operation {
    const spans = this.#spans;
    const { retries = [], firstChunkAt } = this.#open ?? {};
    this.#open = undefined;
    const firstChunkMs = firstChunkAt && Math.max(0, firstChunkAt - startTime);
    const attributes = {
      ...spans.model(modelId ?? this.lastReply?.modelId),
      'gen_ai.response.model': modelId,
      'gen_ai.response.time_to_first_chunk': firstChunkMs && firstChunkMs / 1000,
      ...spans.content(() => ({ 'gen_ai.input.messages': input?.length ? inputMessages(input) : undefined })),
    };
    const chat = spans.start('chat', spans.settings.modelId ?? modelId, attributes, startTime, this.#parent());
    for (const { attributes, time } of retries) chat.span.addEvent('loopwright.retry', attributes, time);
    if (firstChunkMs !== undefined) spans.metrics.duration('firstChunk', firstChunkMs, chat.attributes);
    return chat;
  }
}
