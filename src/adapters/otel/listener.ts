import { type Meter, type Tracer, trace } from '@opentelemetry/api';
import * as z from 'zod';
import { checkOptions, type LoopEvent, optionKinds } from '../../index.js';
import { RunTrace, type TraceSettings } from './run-trace.js';

/** Options of `otelListener`. */
export interface OtelOptions {
  /** Default: the global provider's tracer for `loopwright`. */
  readonly tracer?: Tracer | undefined;
  /** Default: the global provider's meter for `loopwright`. */
  readonly meter?: Meter | undefined;
  /** For `gen_ai.agent.name`, and the name of a run's span. */
  readonly agentName?: string | undefined;
  /** For `gen_ai.provider.name`, such as `anthropic` or `openai`. A model is a function, so the loop cannot tell. */
  readonly providerName?: string | undefined;
  /** For `gen_ai.request.model`. Default: the model that replied. */
  readonly modelId?: string | undefined;
  /** Also record messages, tool arguments and results, and the texts of errors. They may hold personal data. */
  readonly captureContent?: boolean | undefined;
}

const name = optionKinds.identifier.optional();

const optionsSchema = z.strictObject({
  tracer: z
    .custom<Tracer>((tracer) => typeof (tracer as Tracer | null)?.startSpan === 'function', 'expected a Tracer')
    .default(() => trace.getTracer('loopwright')),
  meter: z
    .custom<Meter>((meter) => typeof (meter as Meter | null)?.createHistogram === 'function', 'expected a Meter')
    .optional(),
  agentName: name,
  providerName: name,
  modelId: name,
  captureContent: z.boolean().default(false),
});

/** A listener for `loop.on('*', …)` that gives spans and metrics for runs, model calls and tools. Make one for each loop. */
export function otelListener(options: OtelOptions = {}): (event: LoopEvent) => void {
  const settings: TraceSettings = checkOptions('otelListener', optionsSchema, options);
  // A stack for each session: a run that is aborted while it waits for its turn starts and ends inside another.
  const open = new Map<string, RunTrace[]>();

  return (event) => {
    const { sessionId } = event;
    const runs = open.get(sessionId);
    if (event.type === 'start') {
      open.set(sessionId, [...(runs ?? []), new RunTrace(settings, event)]);
    } else if (event.type === 'end') {
      if (runs?.length === 1) open.delete(sessionId);
      runs?.pop()?.end(event.result);
    } else {
      runs?.at(-1)?.record(event);
    }
  };
}
