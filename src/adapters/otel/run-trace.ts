import { type Attributes, type Context, context, trace } from '@opentelemetry/api';
import { describeError, type LoopEvent, type ModelUsage, type RunResult } from '../../index.js';
import { printable } from '../../support/text.js';
import { addUsageAttributes, errorType, inputMessages, leadingTo, outputMessages } from './attributes.js';
import { ChatSpans } from './chat-spans.js';
import { forAgent, type Operation, SpanWriter, type TraceSettings } from './span-writer.js';

type EventOf<Type extends LoopEvent['type']> = Extract<LoopEvent, { type: Type }>;

interface Call {
  readonly callId: string;
  readonly name: string;
}

/** Turns one run's events, from its `start` to its `end`, into a tree of spans. */
export class RunTrace {
  readonly #spans: SpanWriter;
  readonly #chats: ChatSpans;
  readonly #tools = new Map<string, Operation>();
  readonly #resumed: boolean;
  readonly #startTime: number = Date.now();
  readonly #outerContext: Context = context.active();
  #caller: { readonly trace: RunTrace; readonly call: Call } | undefined;
  #run: Operation | undefined;
  /** Summed here, since a resumed run's result also counts what its earlier spans reported. */
  readonly #usage: Record<string, number> = {};
  /** The content of each reply, by which it is found in the history. An empty reply is not kept there. */
  readonly #replies = new WeakSet<object>();
  /** After a compaction, the run's message may be gone, and a summary of earlier runs in its place. */
  #compacted = false;
  /** The settings from the next model call on. After a handoff, the reply's other calls are still the old agent's. */
  #nextSettings: TraceSettings;

  constructor(settings: TraceSettings, { sessionId, resumed }: EventOf<'start'>) {
    this.#spans = new SpanWriter(settings, sessionId);
    this.#chats = new ChatSpans(this.#spans, () => this.#runContext());
    this.#resumed = resumed;
    this.#nextSettings = settings;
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
    const spans = this.#spans;
    const caller = this.#caller;
    const parent = caller
      ? trace.setSpan(this.#outerContext, caller.trace.#toolOf(caller.call).span)
      : this.#outerContext;
    const attributes = { ...spans.model(), 'loopwright.run.resumed': this.#resumed };
    this.#run = spans.start('invoke_agent', spans.settings.agentName, attributes, this.#startTime, parent);
    return this.#run;
  }

  record(event: Exclude<LoopEvent, { type: 'start' | 'end' }>): void {
    const spans = this.#spans;
    switch (event.type) {
      case 'delta':
        this.#chats.onDelta();
        break;
      case 'retry':
        this.#onRetry(event);
        break;
      case 'think':
        spans.settings = this.#nextSettings;
        this.#chats.onReply(event);
        this.#count(event.usage);
        this.#replies.add(event.content);
        break;
      case 'act':
        this.#tools.set(event.callId, this.#startTool(event));
        break;
      case 'observe':
        this.#onResult(event);
        break;
      case 'usage':
        this.#count(event.usage);
        spans.metrics.tokens(event.usage, { ...spans.common('chat'), ...spans.model(event.modelId) });
        break;
      case 'nudge':
        this.#chats.addInput({ role: 'user', content: [{ type: 'text', text: event.text }] });
        this.#note('loopwright.nudge', { source: event.source, ...spans.content(() => ({ text: event.text })) });
        break;
      case 'handoff':
        this.#nextSettings = forAgent(spans.settings, event.to);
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
    const spans = this.#spans;
    const run = this.open();
    const input = spans.settings.captureContent && !this.#compacted ? leadingTo(messages, this.#replies) : undefined;
    spans.settings = this.#nextSettings;
    this.#chats.onEnd(result, input);
    for (const tool of this.#tools.values()) spans.end(tool);

    const last = this.#chats.lastReply;
    run.span.setAttributes({
      ...this.#usage,
      ...spans.model(last?.modelId),
      'loopwright.run.status': status,
      'loopwright.run.reason': reason,
      'loopwright.run.iterations': iterations,
      ...spans.content(() => ({
        'gen_ai.input.messages': input && inputMessages(input.filter(({ role }) => role === 'user')),
        'gen_ai.output.messages': last && outputMessages(last.content, last.finish),
        'loopwright.run.detail': result.status === 'stopped' ? result.detail : undefined,
      })),
    });
    if (result.status === 'failed') spans.fail(run, reason, result.error);
    spans.end(run);
  }

  #onRetry({ call, attempt, delayMs, error }: EventOf<'retry'>): void {
    const attributes = {
      attempt,
      delay_ms: delayMs,
      'error.type': errorType(error),
      ...this.#spans.content(() => ({ 'exception.message': describeError(error) })),
    };
    if (call) this.#tools.get(call.callId)?.span.addEvent('loopwright.retry', attributes);
    else this.#chats.onRetry(attributes);
  }

  #onResult(event: EventOf<'observe'>): void {
    const { callId, name, status, output } = event;
    const spans = this.#spans;
    const started = this.#tools.get(callId);
    const tool = started ?? this.#startTool(event);
    this.#tools.delete(callId);
    tool.span.setAttribute('loopwright.tool.status', status);
    if (status === 'error' || status === 'unknown')
      spans.fail(tool, status === 'error' ? 'tool_error' : 'outcome_unknown', output);
    else tool.span.setAttributes(spans.content(() => ({ 'gen_ai.tool.call.result': JSON.stringify(output) })));
    // A call that never started has no duration, and a name that the model made up must not become a series.
    if (started) spans.end(tool);
    else tool.span.end(tool.startTime);
    this.#chats.addInput({ role: 'tool', callId, name, status, output });
    this.#chats.readyAt = Date.now();
  }

  /** A call whose subagent is resumed has no `act`. */
  #toolOf(call: Call): Operation {
    const tool = this.#tools.get(call.callId) ?? this.#startTool(call, this.#chats.readyAt);
    this.#tools.set(call.callId, tool);
    return tool;
  }

  #startTool(call: Call & { readonly input?: unknown }, startTime: number = Date.now()): Operation {
    // The model can make a name up.
    const name = printable(call.name, 64);
    const attributes = {
      'gen_ai.tool.name': name,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': call.callId,
      ...this.#spans.content(() => ({ 'gen_ai.tool.call.arguments': JSON.stringify(call.input) })),
    };
    return this.#spans.start('execute_tool', name, attributes, startTime, this.#runContext());
  }

  #runContext(): Context {
    return trace.setSpan(this.#outerContext, this.open().span);
  }

  #count(usage: ModelUsage): void {
    addUsageAttributes(this.#usage, usage);
    if (this.#caller) this.#caller.trace.#count(usage);
  }

  #note(name: string, attributes: Attributes): void {
    this.open().span.addEvent(name, attributes);
    this.#chats.reset();
  }
}
