import {
  type Attributes,
  type Context,
  type Meter,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
} from '@opentelemetry/api';
import { describeError } from '../../index.js';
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

/** The settings for a subagent or for a handoff's target, which has a model of its own. */
export function forAgent(settings: TraceSettings, agentName: string): TraceSettings {
  return { ...settings, agentName, modelId: undefined };
}

/** A span, with what its metrics need and the API does not give back. */
export interface Operation {
  readonly name: 'invoke_agent' | 'chat' | 'execute_tool';
  readonly span: Span;
  readonly startTime: number;
  readonly attributes: Attributes;
}

/** Starts and ends the spans of one run, with the attributes that they share, and records their durations. */
export class SpanWriter {
  /** Those of the agent that has the conversation. */
  settings: TraceSettings;
  readonly metrics: Metrics;
  readonly #sessionId: string;

  constructor(settings: TraceSettings, sessionId: string) {
    this.settings = settings;
    this.metrics = new Metrics(settings.meter);
    this.#sessionId = sessionId;
  }

  /** Every `startTime` is from `Date.now`, so that a child never seems to outlast its run. */
  start(
    name: Operation['name'],
    subject: string | undefined,
    own: Attributes,
    startTime: number,
    parent: Context,
  ): Operation {
    const attributes = { ...this.common(name), ...own };
    const kind = name === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const title = subject ? `${name} ${subject}` : name;
    const span = this.settings.tracer.startSpan(title, { kind, attributes, startTime }, parent);
    return { name, span, startTime, attributes };
  }

  end(operation: Operation, endTime: number = Date.now()): void {
    operation.span.end(endTime);
    this.measure(operation, endTime);
  }

  measure({ name, startTime, attributes }: Operation, endTime: number): void {
    this.metrics.duration(name, endTime - startTime, attributes);
  }

  fail({ span, attributes }: Operation, type: string, error: unknown): void {
    const message = this.settings.captureContent && error !== undefined ? describeError(error) : undefined;
    attributes['error.type'] = type;
    span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR, message });
  }

  common(name: Operation['name']): Attributes {
    return {
      'gen_ai.operation.name': name,
      'gen_ai.conversation.id': this.#sessionId,
      'gen_ai.agent.name': this.settings.agentName,
    };
  }

  /** A model is a function, so only its reply says which one was asked. */
  model(replied?: string): Attributes {
    const { providerName, modelId = replied } = this.settings;
    return { 'gen_ai.provider.name': providerName, 'gen_ai.request.model': modelId };
  }

  /** Attributes that are recorded only with `captureContent`. */
  content(read: () => Attributes): Attributes {
    return this.settings.captureContent ? read() : {};
  }
}
