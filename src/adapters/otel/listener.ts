import { type Meter, type Tracer, trace } from '@opentelemetry/api';
import * as z from 'zod/mini';
import type { LoopEvent } from '../../index.js';
import { checkOptions, identifier } from '../../support/options.js';
import { OpenRuns } from './open-runs.js';

/** Options of `otelListener`. */
export interface OtelOptions {
  /** Where the spans go. Default: the global provider's tracer for `loopwright`. */
  readonly tracer?: Tracer | undefined;
  /** Where the metrics go. Default: the global provider's meter for `loopwright`. */
  readonly meter?: Meter | undefined;
  /**
   * `gen_ai.agent.name`, and the name of a run's span. After a handoff, spans have the new agent's name. Default: none.
   */
  readonly agentName?: string | undefined;
  /**
   * `gen_ai.provider.name`, such as `anthropic` or `openai`. The conventions require it, and the loop cannot tell it
   * from a `Model`. Default: none.
   */
  readonly providerName?: string | undefined;
  /** `gen_ai.request.model`. It does not apply to subagents, or after a handoff. Default: the model that replied. */
  readonly modelId?: string | undefined;
  /**
   * Whether spans also hold content, which may be personal data. Default `false`, with which they hold no messages,
   * arguments, results or error texts. They always hold session ids, call ids and tool names.
   *
   * | Where | What it adds |
   * | --- | --- |
   * | The run | The user's message as `gen_ai.input.messages`, the last reply as `gen_ai.output.messages`, `loopwright.run.detail` and the text of nudges |
   * | A model call | What is new since the last reply as `gen_ai.input.messages`, and the reply as `gen_ai.output.messages` |
   * | A tool | `gen_ai.tool.call.arguments` and `gen_ai.tool.call.result` |
   * | Errors and retries | The error's text, with keys and tokens masked |
   *
   * The system prompt, earlier replies, a message that steers a run, the bytes of files and `providerData` are never
   * recorded. A run's input includes any message before it that got no reply, and is left out if the run was compacted.
   * The span of a run's first model call is exported when the run ends, with its true times.
   */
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

/**
 * Makes a listener for `loop.on('*', …)` that records spans and metrics. It needs `@opentelemetry/api`, and an SDK that
 * your program sets up. Make one for each loop that you run.
 *
 * Names follow OpenTelemetry's GenAI conventions (`semantic-conventions-genai` 0.1), which are not yet stable. Every
 * span has `gen_ai.operation.name`, and the session's id as `gen_ai.conversation.id`.
 *
 * | Span | Parent | Attributes | `error.type` |
 * | --- | --- | --- | --- |
 * | `invoke_agent <agent>` | The span that was active at `run` or `resume` | Summed usage; `loopwright.run.status`, `.reason`, `.iterations`, `.resumed` | The reason, if the run `failed`. A run that stopped or paused is no error |
 * | `chat <model>` | The run | Usage; `gen_ai.response.model`, `.finish_reasons`, `.time_to_first_chunk`; `gen_ai.usage.cost`, which Langfuse reads | The HTTP status, the error's name, or why the run ended |
 * | `execute_tool <tool>` | The run | `gen_ai.tool.name`, `.type`, `.call.id`; `loopwright.tool.status` | `tool_error` or `outcome_unknown` |
 *
 * Usage is `gen_ai.usage.input_tokens`, `.output_tokens`, `.cache_read.input_tokens`, `.cache_write.input_tokens` and
 * `loopwright.usage.cost_usd`, each where it was reported. A run's sum includes summaries, subagents and what tools
 * report. A pause ends the run's span. `resume` begins another, which counts only its own usage.
 *
 * One span covers all attempts at a call, with a `loopwright.retry` event for each retry. The run's span has
 * `loopwright.nudge`, `loopwright.compact`, `loopwright.handoff` and `loopwright.hook_error` events. A call that never
 * started, such as a denied one, has a span of no length. A compaction's summary has no span, and neither has a model
 * call that is interrupted before its first delta or retry.
 *
 * A subagent's `invoke_agent` span is a child of the `execute_tool` span of its call. It is named after the tool, and
 * has this listener's `providerName`. To give a subagent other options, put a listener on its own loop as well. Nothing
 * is then recorded twice.
 *
 * A listener cannot set the active context. Spans made inside a tool or a model, such as an HTTP client's, are in the
 * same trace only if a span was active at `run`. They are then siblings of the run's span.
 *
 * | Metric | Kind | Measures |
 * | --- | --- | --- |
 * | `gen_ai.client.inference.usage.input_tokens`, `.output_tokens`, `.cache_read.input_tokens`, `.cache_write.input_tokens` | Counter | All tokens, including those of summaries and those that tools report |
 * | `gen_ai.client.inference.operation.input_tokens`, `.output_tokens` | Histogram | The tokens of one model call |
 * | `gen_ai.client.inference.duration`, `.time_to_first_chunk` | Histogram | A model call with its retries, in seconds |
 * | `gen_ai.execute_tool.duration` | Histogram | A tool call that started, in seconds |
 * | `gen_ai.invoke_agent.duration` | Histogram | A run until it ends or pauses, in seconds |
 *
 * The metrics' attributes are the operation, agent, provider, model, tool and `error.type`. None has a session's or a
 * call's id.
 */
export function otelListener(options: OtelOptions = {}): (event: LoopEvent) => void {
  const runs = new OpenRuns(checkOptions('otelListener', optionsSchema, options));
  return (event) => runs.record(event);
}
