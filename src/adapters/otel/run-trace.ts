import {
  type Attributes,
  type Context,
  context,
  type Meter,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { describeError, type LoopEvent, type Message, type ModelUsage, type RunResult } from '../../index.js';
import { printable } from '../../support/text.js';
import {
  addUsageAttributes,
  errorType,
  FINISH_REASONS,
  inputMessages,
  leadingTo,
  outputMessages,
} from './attributes.js';
import { Metrics } from './metrics.js';

/** The listener's options, with their defaults filled in. */
export interface TraceSettings {
  readonly tracer: Tracer;
  readonly meter?: Meter | undefined;
  readonly agentName?: string | undefined;
  readonly providerName?: string | undefined;
  readonly modelId?: string | undefined;
  readonly captureContent: boolean;
}

type EventOf<Type extends LoopEvent['type']> = Extract<LoopEvent, { type: Type }>;

/** Endings that a model call causes by throwing. */
const MODEL_FAILURES: readonly string[] = ['model_error', 'quota', 'context_overflow', 'rate_limited', 'outage'];

/** A model call that has shown signs of life, and has not yet replied. */
interface Thinking {
  readonly retries: { readonly time: number; readonly attributes: Attributes }[];
  firstChunkAt?: number | undefined;
}

interface Call {
  readonly callId: string;
  readonly name: string;
}

/** A span, with what its metrics need and the API does not give back. */
interface Operation {
  readonly name: 'invoke_agent' | 'chat' | 'execute_tool';
  readonly span: Span;
  readonly startTime: number;
  readonly attributes: Attributes;
}

/** The spans of one run, from its `start` to its `end`. */
export class RunTrace {
  readonly #settings: TraceSettings;
  readonly #sessionId: string;
  readonly #metrics: Metrics;
  readonly #resumed: boolean;
  readonly #startTime: number = Date.now();
  readonly #outerContext: Context = context.active();
  #caller: { readonly trace: RunTrace; readonly call: Call } | undefined;
  #run: Operation | undefined;
  readonly #tools = new Map<string, Operation>();
  /** Summed here, since a resumed run's result also counts what its earlier spans reported. */
  readonly #usage: Record<string, number> = {};
  /** The content of each reply, by which it is found in the history. An empty reply is not kept there. */
  readonly #replies = new WeakSet<object>();
  /** After a compaction, the run's message may be gone, and a summary of earlier runs in its place. */
  #compacted = false;
  #lastReply: EventOf<'think'> | undefined;
  /** With `captureContent`: what the model has been given since its last reply. */
  #added: Message[] = [];
  /** With `captureContent`: only the run's result has the message that this span answered, so it waits for that. */
  #firstChat: { readonly span: Span; readonly endTime: number } | undefined;
  #thinking: Thinking | undefined;
  /** The earliest that a model call now under way can have begun; `undefined` while a reply is being dealt with. */
  #readyAt: number | undefined = Date.now();

  constructor(settings: TraceSettings, { sessionId, resumed }: EventOf<'start'>) {
    this.#settings = settings;
    this.#sessionId = sessionId;
    this.#resumed = resumed;
    this.#metrics = new Metrics(settings.meter);
  }

  /** Makes this run a subagent's. It must come before `open`. */
  nestUnder(trace: RunTrace, call: Call): void {
    this.#caller = { trace, call };
  }

  isCalling(callId: string): boolean {
    return this.#tools.has(callId);
  }

  /** The run's own span. It is made on first use, since a span cannot be given its parent afterwards. */
  open(): Operation {
    if (this.#run) return this.#run;
    const caller = this.#caller;
    const parent = caller
      ? trace.setSpan(this.#outerContext, caller.trace.#toolOf(caller.call).span)
      : this.#outerContext;
    const attributes = { ...this.#model(), 'loopwright.run.resumed': this.#resumed };
    this.#run = this.#start('invoke_agent', this.#settings.agentName, attributes, this.#startTime, parent);
    return this.#run;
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
        this.#count(event.usage);
        this.#metrics.tokens(event.usage, { ...this.#common('chat'), ...this.#model(event.modelId) });
        break;
      case 'nudge':
        this.#add({ role: 'user', content: [{ type: 'text', text: event.text }] });
        this.#note('loopwright.nudge', { source: event.source, ...this.#content(() => ({ text: event.text })) });
        break;
      case 'handoff':
        this.#note('loopwright.handoff', { from: event.from, to: event.to });
        break;
      case 'hook-error':
        // Its message may quote the result that was withheld.
        this.#note('loopwright.hook_error', { hook: event.hook, 'error.type': errorType(event.error) });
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
    const { captureContent } = this.#settings;
    const opening = captureContent && !this.#compacted ? leadingTo(messages, this.#replies) : undefined;
    this.#firstChat?.span.setAttributes({ 'gen_ai.input.messages': opening && inputMessages(opening) });
    this.#firstChat?.span.end(this.#firstChat.endTime);
    if (this.#thinking || (this.#readyAt !== undefined && MODEL_FAILURES.includes(reason))) {
      const chat = this.#startChat(undefined, this.#readyAt ?? Date.now(), this.#lastReply ? this.#added : opening);
      this.#fail(chat, error ? errorType(error) : reason, error);
      this.#end(chat);
    }
    for (const tool of this.#tools.values()) this.#end(tool);

    const last = this.#lastReply;
    this.open().span.setAttributes({
      ...this.#usage,
      ...this.#model(last?.modelId),
      'loopwright.run.status': status,
      'loopwright.run.reason': reason,
      'loopwright.run.iterations': iterations,
      ...this.#content(() => ({
        'gen_ai.input.messages': opening && inputMessages(opening.filter(({ role }) => role === 'user')),
        'gen_ai.output.messages': last && outputMessages(last.content, last.finish),
        'loopwright.run.detail': result.status === 'stopped' ? result.detail : undefined,
      })),
    });
    if (error) this.#fail(this.open(), reason, error);
    this.#end(this.open());
  }

  #retried({ call, attempt, delayMs, error }: EventOf<'retry'>): void {
    const attributes = {
      attempt,
      delay_ms: delayMs,
      'error.type': errorType(error),
      ...this.#content(() => ({ 'exception.message': describeError(error) })),
    };
    if (call) this.#tools.get(call.callId)?.span.addEvent('loopwright.retry', attributes);
    else this.#thinking = { retries: [...(this.#thinking?.retries ?? []), { time: Date.now(), attributes }] };
  }

  /** No event marks the start of a model call, so its span is made when it ends, and dated back. */
  #replied(reply: EventOf<'think'>): void {
    const { modelId, durationMs, usage, finish, content } = reply;
    const endTime = Date.now();
    const chat = this.#startChat(modelId, endTime - Math.floor(durationMs), this.#added);
    chat.span.setAttributes({
      ...addUsageAttributes({}, usage),
      // Not in the conventions, but Langfuse reads it. A run's span lacks it, so that a trace's sum is right.
      'gen_ai.usage.cost': usage.costUsd,
      'gen_ai.response.finish_reasons': [FINISH_REASONS[finish]],
      ...this.#content(() => ({ 'gen_ai.output.messages': outputMessages(content, finish) })),
    });
    this.#metrics.tokens(usage, chat.attributes);
    if (this.#settings.captureContent && !this.#lastReply) {
      this.#measure(chat, endTime);
      this.#firstChat = { span: chat.span, endTime };
    } else this.#end(chat, endTime);
    this.#count(usage);
    this.#replies.add(content);
    this.#lastReply = reply;
    this.#added = [];
    this.#readyAt = undefined;
  }

  #observed(event: EventOf<'observe'>): void {
    const { callId, name, status, output } = event;
    const started = this.#tools.get(callId);
    const tool = started ?? this.#startTool(event);
    this.#tools.delete(callId);
    tool.span.setAttribute('loopwright.tool.status', status);
    if (status === 'error' || status === 'unknown')
      this.#fail(tool, status === 'error' ? 'tool_error' : 'outcome_unknown', output);
    else tool.span.setAttributes(this.#content(() => ({ 'gen_ai.tool.call.result': JSON.stringify(output) })));
    // A call that never started has no duration, and a name that the model made up must not become a series.
    if (started) this.#end(tool);
    else tool.span.end(tool.startTime);
    this.#add({ role: 'tool', callId, name, status, output });
    this.#readyAt = Date.now();
  }

  /** A call whose subagent is resumed has no `act`. */
  #toolOf(call: Call): Operation {
    const tool = this.#tools.get(call.callId) ?? this.#startTool(call, this.#readyAt);
    this.#tools.set(call.callId, tool);
    return tool;
  }

  #count(usage: ModelUsage): void {
    addUsageAttributes(this.#usage, usage);
    if (this.#caller) this.#caller.trace.#count(usage);
  }

  #add(message: Message): void {
    if (this.#settings.captureContent) this.#added.push(message);
  }

  #note(name: string, attributes: Attributes): void {
    this.open().span.addEvent(name, attributes);
    this.#thinking = undefined;
    this.#readyAt = Date.now();
  }

  #startChat(modelId: string | undefined, startTime: number, input: readonly Message[] | undefined): Operation {
    const { retries = [], firstChunkAt } = this.#thinking ?? {};
    this.#thinking = undefined;
    const firstChunkMs = firstChunkAt && Math.max(0, firstChunkAt - startTime);
    const attributes = {
      ...this.#model(modelId ?? this.#lastReply?.modelId),
      'gen_ai.response.model': modelId,
      'gen_ai.response.time_to_first_chunk': firstChunkMs && firstChunkMs / 1000,
      ...this.#content(() => ({ 'gen_ai.input.messages': input?.length ? inputMessages(input) : undefined })),
    };
    const chat = this.#start('chat', this.#settings.modelId ?? modelId, attributes, startTime);
    for (const { attributes, time } of retries) chat.span.addEvent('loopwright.retry', attributes, time);
    if (firstChunkMs !== undefined) this.#metrics.duration('firstChunk', firstChunkMs, chat.attributes);
    return chat;
  }

  #startTool(event: Call & { readonly input?: unknown }, startTime?: number): Operation {
    // The model can make a name up.
    const name = printable(event.name, 64);
    return this.#start(
      'execute_tool',
      name,
      {
        'gen_ai.tool.name': name,
        'gen_ai.tool.type': 'function',
        'gen_ai.tool.call.id': event.callId,
        ...this.#content(() => ({
          'gen_ai.tool.call.arguments': JSON.stringify(event.input),
        })),
      },
      startTime,
    );
  }

  /** Every span gets its start from the same clock, so that a child never seems to outlast its run. */
  #start(
    name: Operation['name'],
    subject: string | undefined,
    own: Attributes,
    startTime: number = Date.now(),
    parent: Context = trace.setSpan(this.#outerContext, this.open().span),
  ): Operation {
    const attributes = { ...this.#common(name), ...own };
    const kind = name === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const title = subject ? `${name} ${subject}` : name;
    const span = this.#settings.tracer.startSpan(title, { kind, attributes, startTime }, parent);
    return { name, span, startTime, attributes };
  }

  #end(operation: Operation, endTime: number = Date.now()): void {
    operation.span.end(endTime);
    this.#measure(operation, endTime);
  }

  #measure({ name, startTime, attributes }: Operation, endTime: number): void {
    this.#metrics.duration(name, endTime - startTime, attributes);
  }

  #common(name: Operation['name']): Attributes {
    return {
      'gen_ai.operation.name': name,
      'gen_ai.conversation.id': this.#sessionId,
      'gen_ai.agent.name': this.#settings.agentName,
    };
  }

  /** A model is a function, so only its reply says which one was asked. */
  #model(replied?: string): Attributes {
    const { providerName, modelId = replied } = this.#settings;
    return { 'gen_ai.provider.name': providerName, 'gen_ai.request.model': modelId };
  }

  #fail({ span, attributes }: Operation, type: string, error: unknown): void {
    const message = this.#settings.captureContent && error !== undefined ? describeError(error) : undefined;
    attributes['error.type'] = type;
    span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR, message });
  }

  #content(read: () => Attributes): Attributes {
    return this.#settings.captureContent ? read() : {};
  }
}
