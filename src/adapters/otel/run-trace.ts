import {
  type Attributes,
  type Context,
  context,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { describeError, type LoopEvent, printable, type RunResult } from '../../index.js';
import { addUsageAttributes, errorType, FINISH_REASONS, inputMessages, outputMessages } from './attributes.js';

/** The listener's options, with their defaults filled in. */
export interface TraceSettings {
  readonly tracer: Tracer;
  readonly agentName?: string | undefined;
  readonly providerName?: string | undefined;
  readonly modelId?: string | undefined;
  readonly captureContent: boolean;
}

type EventOf<Type extends LoopEvent['type']> = Extract<LoopEvent, { type: Type }>;

/** Endings that a model call causes by throwing. */
const MODEL_FAILURES: readonly string[] = ['model_error', 'quota', 'context_overflow', 'rate_limited'];

/** A model call that has shown signs of life, and has not yet replied. */
interface Thinking {
  readonly retries: { readonly time: number; readonly attributes: Attributes }[];
  firstChunkAt?: number | undefined;
}

/** The spans of one run, from its `start` to its `end`. */
export class RunTrace {
  readonly #settings: TraceSettings;
  readonly #sessionId: string;
  readonly #span: Span;
  readonly #context: Context;
  readonly #tools = new Map<string, Span>();
  /** Summed here, since a resumed run's result also counts what its earlier spans reported. */
  readonly #usage: Record<string, number> = {};
  /** The content of each reply, by which it is found in the history. An empty reply is not kept there. */
  readonly #replies = new WeakSet<object>();
  /** After a compaction, the run's message may be gone, and a summary of earlier runs in its place. */
  #compacted = false;
  #thinking: Thinking | undefined;
  /** The earliest that a model call now under way can have begun; `undefined` while a reply is being dealt with. */
  #readyAt: number | undefined = Date.now();

  constructor(settings: TraceSettings, { sessionId, resumed }: EventOf<'start'>) {
    this.#settings = settings;
    this.#sessionId = sessionId;
    this.#context = context.active();
    this.#span = this.#start('invoke_agent', settings.agentName, {
      ...this.#model(),
      'loopwright.run.resumed': resumed,
    });
    this.#context = trace.setSpan(this.#context, this.#span);
  }

  record(event: Exclude<LoopEvent, { type: 'start' | 'end' }>): void {
    switch (event.type) {
      case 'delta':
        this.#thinking ??= { retries: [] };
        this.#thinking.firstChunkAt ??= Date.now();
        break;
      case 'retry':
        this.#retried(event);
        break;
      case 'think':
        this.#replied(event);
        break;
      case 'act':
        this.#tools.set(event.callId, this.#startTool(event));
        break;
      case 'observe':
        this.#observed(event);
        break;
      case 'usage':
        addUsageAttributes(this.#usage, event.usage);
        break;
      case 'nudge':
        this.#note('loopwright.nudge', { source: event.source, ...this.#content(() => ({ text: event.text })) });
        break;
      case 'compact':
        this.#compacted = true;
        this.#note('loopwright.compact', { before: event.before, after: event.after });
        break;
    }
  }

  end(result: RunResult<unknown>): void {
    const { status, reason, iterations, messages } = result;
    const error = result.status === 'failed' ? result.error : undefined;
    if (this.#thinking || (this.#readyAt !== undefined && MODEL_FAILURES.includes(reason))) {
      const span = this.#startChat(undefined, this.#readyAt ?? Date.now());
      this.#fail(span, error ? errorType(error) : reason, error);
      span.end();
    }
    for (const span of this.#tools.values()) span.end();

    this.#span.setAttributes({
      ...this.#usage,
      'loopwright.run.status': status,
      'loopwright.run.reason': reason,
      'loopwright.run.iterations': iterations,
      ...this.#content(() => ({
        'gen_ai.input.messages': this.#compacted ? undefined : inputMessages(messages, this.#replies),
        'loopwright.run.detail': result.status === 'stopped' ? result.detail : undefined,
      })),
    });
    if (error) this.#fail(this.#span, reason, error);
    this.#span.end();
  }

  #retried({ call, attempt, delayMs, error }: EventOf<'retry'>): void {
    const attributes = {
      attempt,
      delay_ms: delayMs,
      'error.type': errorType(error),
      ...this.#content(() => ({ 'exception.message': describeError(error) })),
    };
    if (call) this.#tools.get(call.callId)?.addEvent('loopwright.retry', attributes);
    else this.#thinking = { retries: [...(this.#thinking?.retries ?? []), { time: Date.now(), attributes }] };
  }

  /** No event marks the start of a model call, so its span is made when it ends, and dated back. */
  #replied({ modelId, durationMs, usage, finish, content }: EventOf<'think'>): void {
    const span = this.#startChat(modelId, Date.now() - Math.floor(durationMs));
    span.setAttributes({
      ...addUsageAttributes({}, usage),
      'gen_ai.response.model': modelId,
      'gen_ai.response.finish_reasons': [FINISH_REASONS[finish]],
      ...this.#content(() => ({ 'gen_ai.output.messages': outputMessages(content, finish) })),
    });
    span.end();
    addUsageAttributes(this.#usage, usage);
    this.#replies.add(content);
    this.#readyAt = undefined;
  }

  #observed(event: EventOf<'observe'>): void {
    const { callId, status, output } = event;
    const span = this.#tools.get(callId) ?? this.#startTool(event);
    this.#tools.delete(callId);
    span.setAttribute('loopwright.tool.status', status);
    if (status === 'error' || status === 'unknown')
      this.#fail(span, status === 'error' ? 'tool_error' : 'outcome_unknown', output);
    else span.setAttributes(this.#content(() => ({ 'gen_ai.tool.call.result': JSON.stringify(output) })));
    span.end();
    this.#readyAt = Date.now();
  }

  #note(name: string, attributes: Attributes): void {
    this.#span.addEvent(name, attributes);
    this.#thinking = undefined;
    this.#readyAt = Date.now();
  }

  #startChat(modelId: string | undefined, startTime: number): Span {
    const { retries = [], firstChunkAt } = this.#thinking ?? {};
    this.#thinking = undefined;
    const attributes = {
      ...this.#model(),
      'gen_ai.response.time_to_first_chunk': firstChunkAt && Math.max(0, firstChunkAt - startTime) / 1000,
    };
    const span = this.#start('chat', this.#settings.modelId ?? modelId, attributes, startTime);
    for (const { attributes, time } of retries) span.addEvent('loopwright.retry', attributes, time);
    return span;
  }

  #startTool(event: EventOf<'act' | 'observe'>): Span {
    // The model can make a name up.
    const name = printable(event.name, 64);
    return this.#start('execute_tool', name, {
      'gen_ai.tool.name': name,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': event.callId,
      ...this.#content(() => ({
        'gen_ai.tool.call.arguments': event.type === 'act' ? JSON.stringify(event.input) : undefined,
      })),
    });
  }

  /** Every span gets its start from the same clock, so that a child never seems to outlast its run. */
  #start(operation: string, subject: string | undefined, own: Attributes, startTime: number = Date.now()): Span {
    const { tracer, agentName } = this.#settings;
    const attributes = {
      'gen_ai.operation.name': operation,
      'gen_ai.conversation.id': this.#sessionId,
      'gen_ai.agent.name': agentName,
      ...own,
    };
    const kind = operation === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const name = subject ? `${operation} ${subject}` : operation;
    return tracer.startSpan(name, { kind, attributes, startTime }, this.#context);
  }

  #model(): Attributes {
    return { 'gen_ai.provider.name': this.#settings.providerName, 'gen_ai.request.model': this.#settings.modelId };
  }

  #fail(span: Span, type: string, error: unknown): void {
    const message = this.#settings.captureContent && error !== undefined ? describeError(error) : undefined;
    span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR, message });
  }

  #content(read: () => Attributes): Attributes {
    return this.#settings.captureContent ? read() : {};
  }
}
