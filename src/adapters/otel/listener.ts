import { type Meter, type Tracer, trace } from '@opentelemetry/api';
import * as z from 'zod/mini';
import type { LoopEvent } from '../../index.js';
import { checkOptions, identifier } from '../../support/options.js';
import { OpenRuns } from './open-runs.js';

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

const name = z.optional(identifier);

const optionsSchema = z.strictObject({
  tracer: z._default(
    z.custom<Tracer>((tracer) => typeof (tracer as Tracer | null)?.startSpan === 'function', 'expected a Tracer'),
    () => trace.getTracer('loopwright'),
  ),
  meter: z.optional(
    z.custom<Meter>((meter) => typeof (meter as Meter | null)?.createHistogram === 'function', 'expected a Meter'),
  ),
  agentName: name,
  providerName: name,
  modelId: name,
  captureContent: z._default(z.boolean(), false),
});

/** A listener for `loop.on('*', …)` that gives spans and metrics for runs, model calls and tools. Make one for each loop. */
export function otelListener(options: OtelOptions = {}): (event: LoopEvent) => void {
  const runs = new OpenRuns(checkOptions('otelListener', optionsSchema, options));
  return (event) => runs.take(event);
}
