import { type Attributes, type Counter, type Histogram, type Meter, metrics, ValueType } from '@opentelemetry/api';
import type { ModelUsage } from '../../index.js';

const INFERENCE = 'gen_ai.client.inference';

const series = (first: number, factor: number, length: number): number[] =>
  Array.from({ length }, (_, index) => first * factor ** index);

const TOKEN_BUCKETS = series(1, 4, 14);

/** Each histogram of seconds, with its buckets. A run can take far longer than a call. */
const DURATIONS = {
  chat: [`${INFERENCE}.duration`, series(0.01, 2, 14)],
  firstChunk: [`${INFERENCE}.time_to_first_chunk`, series(0.01, 2, 14)],
  execute_tool: ['gen_ai.execute_tool.duration', series(0.01, 2, 14)],
  invoke_agent: ['gen_ai.invoke_agent.duration', series(0.1, 2, 17)],
} as const;

const TOKEN_NAMES = [
  ['inputTokens', 'input_tokens'],
  ['outputTokens', 'output_tokens'],
  ['cachedInputTokens', 'cache_read.input_tokens'],
  ['cacheWriteTokens', 'cache_write.input_tokens'],
] as const;

/** The attributes of a span that its metrics have too. Ids and content would each make a series of their own. */
const DIMENSIONS = [
  'gen_ai.operation.name',
  'gen_ai.agent.name',
  'gen_ai.provider.name',
  'gen_ai.request.model',
  'gen_ai.response.model',
  'gen_ai.tool.name',
  'error.type',
];

/** Records the GenAI conventions' token and duration metrics. */
export class Metrics {
  readonly #meter: Meter;
  readonly #histograms = new Map<string, Histogram>();
  readonly #counters = new Map<string, Counter>();

  /** Unlike a tracer, a meter does not follow a provider that is registered later, so make one of these for each run. */
  constructor(meter: Meter = metrics.getMeter('loopwright')) {
    this.#meter = meter;
  }

  duration(kind: keyof typeof DURATIONS, ms: number, attributes: Attributes): void {
    const [name, buckets] = DURATIONS[kind];
    this.#histogram(name, 's', buckets).record(ms / 1000, dimensionsOf(attributes));
  }

  tokens(usage: ModelUsage, attributes: Attributes): void {
    const dimensions = dimensionsOf(attributes);
    for (const [key, name] of TOKEN_NAMES) {
      const count = usage[key];
      if (count === undefined) continue;
      // Providers count the tokens of text and of files together.
      if (count > 0) this.#counter(name).add(count, { ...dimensions, 'gen_ai.token.modality': 'unknown' });
      if (key !== 'inputTokens' && key !== 'outputTokens') continue;
      this.#histogram(`${INFERENCE}.operation.${name}`, '{token}', TOKEN_BUCKETS).record(count, dimensions);
    }
  }

  #histogram(name: string, unit: string, explicitBucketBoundaries: number[]): Histogram {
    const histogram =
      this.#histograms.get(name) ?? this.#meter.createHistogram(name, { unit, advice: { explicitBucketBoundaries } });
    this.#histograms.set(name, histogram);
    return histogram;
  }

  #counter(name: string): Counter {
    const options = { unit: '{token}', valueType: ValueType.INT };
    const counter = this.#counters.get(name) ?? this.#meter.createCounter(`${INFERENCE}.usage.${name}`, options);
    this.#counters.set(name, counter);
    return counter;
  }
}

function dimensionsOf(attributes: Attributes): Attributes {
  return Object.fromEntries(
    DIMENSIONS.flatMap((key) => (attributes[key] === undefined ? [] : [[key, attributes[key]]])),
  );
}
