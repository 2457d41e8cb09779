import type { JsonObject } from '../support/json.js';
import type { Message, Part } from './message.js';
import type { BilledUsage } from './usage.js';

/** A tool as the model sees it. */
export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  /** A JSON Schema of an object. */
  readonly inputSchema: JsonObject;
}

/**
 * Whether the model may call tools, must call one, or must call this one. With `none` they are still listed, so that the
 * prompt's prefix holds.
 */
export type ToolChoice = 'auto' | 'none' | 'required' | { readonly tool: string };

/** The prompt for one model call. */
export interface ModelRequest {
  readonly system?: string | undefined;
  /** Past 1,000 messages this list is lent, not copied: it grows after the call, so copy it to keep it. */
  readonly messages: readonly Message[];
  readonly tools: readonly ToolSpec[];
  readonly toolChoice: ToolChoice;
  /** The JSON Schema of the final answer, for a provider that can hold a reply to one. `system` asks for it too. */
  readonly output?: JsonObject;
  /**
   * How many leading messages were kept through a compaction. They were written after a prefix that is now gone,
   * so a provider that signs reasoning against its prefix will refuse theirs.
   */
  readonly compactedCount?: number;
  /**
   * A request since the last reply may have reached the provider, and its answer was lost. So whatever the provider
   * does on reading the newest messages, such as running an approved call, may have been done.
   */
  readonly mayBeRepeat?: boolean;
  /**
   * It repeats the last request, and asks for a summary. No call in the reply is run, so where a change of `toolChoice`
   * would miss the provider's cache, send `auto`.
   */
  readonly forSummary?: boolean;
}

/** A piece of a streamed reply. */
export interface Delta {
  readonly type: 'text' | 'reasoning';
  readonly text: string;
}

/** What one attempt at a model call is given. */
export interface ModelCall {
  /** Aborts when the run is interrupted, the attempt times out or the stream stalls. */
  readonly signal: AbortSignal;
  /** Reports streamed text. The first delta starts the idle timeout; an empty one only says "still alive". */
  onDelta(delta: Delta): void;
  /** Reports all of the attempt's usage so far, which is counted if it then stalls, is aborted or fails. */
  onUsage?(usage: BilledUsage, modelId?: string): void;
  /** For wrappers that try again within one call: says that the deltas so far are void, because of `error`. */
  onRestart?(error: unknown): void;
}

/**
 * Why a reply ended. `continue` asks for the reply to be sent back as it is, so that the model can go on. After
 * `length`, none of its calls runs.
 */
export type Finish = 'stop' | 'tool-calls' | 'length' | 'refusal' | 'continue';

export const FINISHES: readonly Finish[] = ['stop', 'tool-calls', 'length', 'refusal', 'continue'];

/** A model's whole reply. It may have 10,000 parts, and 100,000,000 characters of text and files. */
export interface ModelReply {
  readonly content: readonly Part[];
  readonly finish: Finish;
  readonly usage?: BilledUsage | undefined;
  /** The key into the loop's `prices`. */
  readonly modelId?: string | undefined;
}

/**
 * A model is a function that makes one request. It throws to fail, and leaves retries to the loop.
 *
 * Turn your client's own retries off, and throw its errors as they are. Throw if a stream ends without a finish
 * reason. To have a failed attempt counted, put `usage` and `modelId` on the error.
 *
 * The loop allows for two habits of models. A leading `<think>…</think>` is stored as reasoning. If a call is written
 * as text, such as `<tool_call>…`, the model is told twice that nothing ran, and then the run fails as `model_error`.
 */
export type Model = (request: ModelRequest, call: ModelCall) => Promise<ModelReply>;
