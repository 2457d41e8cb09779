import assert from 'node:assert/strict';
import { BasicTracerProvider, NoopSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { otelListener } from 'loopwright/otel';
import type { Adapter } from './index.ts';
import { newLoop, plain } from './loopwright.ts';

/** The real SDK records every span, and exports none. */
export function traced(): Adapter {
  let spans = 0;
  const counter = Object.assign(new NoopSpanProcessor(), { onEnd: () => void spans++ });
  const tracer = new BasicTracerProvider({ spanProcessors: [counter] }).getTracer('bench');
  const loop = newLoop();
  loop.on('*', otelListener({ tracer }));
  return { ...plain(loop), close: () => assert.ok(spans > 0, 'No span was recorded') };
}
