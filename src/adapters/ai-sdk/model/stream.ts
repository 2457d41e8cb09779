import type {
  LanguageModelV3Content,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
  SharedV3ProviderMetadata,
  SharedV3Warning,
} from '@ai-sdk/provider';
import { describeError, LoopwrightError, type ModelCall } from '../../../index.js';
import { invalidReply, sizeProblem } from '../../../support/reply-size.js';
import type { UsageMeter } from '../usage.js';
import { isCutShort } from './finish.js';

/** A whole reply, streamed or not. */
export type Generated = Pick<
  LanguageModelV3GenerateResult,
  'content' | 'finishReason' | 'warnings' | 'providerMetadata'
>;

type Block = { type: 'text' | 'reasoning'; text: string; providerMetadata?: SharedV3ProviderMetadata };
type OpenCall = Extract<LanguageModelV3Content, { type: 'tool-call' }>;

/** The parts that arrive whole. The last two are new in spec v4. */
const WHOLE_PARTS = new Set([
  'tool-call',
  'tool-result',
  'tool-approval-request',
  'source',
  'file',
  'custom',
  'reasoning-file',
]);

/** Each `+=` keeps a node of some 32 bytes, so a block's deltas are joined in batches. */
const DELTAS_PER_JOIN = 1000;

/** Reads a stream to its end. Throws if it carries an error, is aborted, grows too large, or stops short of its finish. */
export async function readStream(
  stream: ReadableStream<LanguageModelV3StreamPart>,
  call: ModelCall,
  meter: UsageMeter,
): Promise<Generated> {
  const reader = stream.getReader();
  const builder = new ReplyBuilder();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      const part = next.value;
      if (part.type === 'raw') meter.readChunk(part.rawValue);
      else if (part.type === 'finish') meter.readTotal(part);
      builder.add(part);
      if (part.type === 'text-delta') call.onDelta({ type: 'text', text: part.delta });
      else if (part.type === 'reasoning-delta') call.onDelta({ type: 'reasoning', text: part.delta });
      else call.onDelta({ type: 'text', text: '' });
    }
  } catch (error) {
    // Frees the connection, which the server may hold open after an error.
    reader.cancel(error).catch(() => {});
    throw error;
  }
  call.signal.throwIfAborted();
  return builder.finish();
}

class ReplyBuilder {
  readonly #content: LanguageModelV3Content[] = [];
  readonly #blocks = { text: new Map<string, Block>(), reasoning: new Map<string, Block>() };
  /** Calls whose input began to arrive, and which the provider has not declared whole. */
  readonly #openCalls = new Map<string, OpenCall>();
  /** The deltas that are not yet in their block's text. */
  readonly #deltas = new Map<Block, string[]>();
  /** How much of each call's input has come as deltas, which the provider keeps until the call is whole. */
  readonly #inputChars = new Map<string, number>();
  #chars = 0;
  #warnings: SharedV3Warning[] = [];
  /** The latest chunk's error as the server wrote it. Providers drop fields that tell a spend cap from a rate limit. */
  #rawError: unknown;
  #end: Extract<LanguageModelV3StreamPart, { type: 'finish' }> | undefined;

  add(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const block = this.#block(part.type.startsWith('text') ? 'text' : 'reasoning', part);
        if ('delta' in part) this.#append(block, part.delta);
        if (part.providerMetadata) block.providerMetadata = merge(block.providerMetadata, part.providerMetadata);
        break;
      }
      case 'tool-input-start':
        if (part.providerExecuted) break;
        this.#openCalls.set(part.id, { type: 'tool-call', toolCallId: part.id, toolName: part.toolName, input: '' });
        break;
      case 'tool-input-delta':
        this.#inputChars.set(part.id, (this.#inputChars.get(part.id) ?? 0) + part.delta.length);
        this.#chars += part.delta.length;
        break;
      case 'stream-start':
        this.#warnings = part.warnings;
        break;
      case 'finish':
        this.#end = part;
        break;
      case 'raw':
        this.#rawError = (part.rawValue as { error?: unknown } | null | undefined)?.error;
        break;
      case 'error':
        throw Object.assign(new Error(describeError(part.error), { cause: part.error }), { data: this.#rawError });
      default:
        if (!WHOLE_PARTS.has(part.type)) break;
        if (part.type === 'tool-call') {
          this.#openCalls.delete(part.toolCallId);
          this.#chars -= this.#inputChars.get(part.toolCallId) ?? 0;
          this.#inputChars.delete(part.toolCallId);
        }
        this.#content.push(part as LanguageModelV3Content);
        this.#chars += charsOf(part);
    }
    const parts = this.#content.length + Math.max(this.#openCalls.size, this.#inputChars.size);
    const problem = sizeProblem(parts, this.#chars);
    if (problem) throw invalidReply(problem);
  }

  finish(): Generated {
    if (!this.#end) throw new LoopwrightError('invalid_reply', "The model's stream ended without a finish reason");
    const { finishReason, providerMetadata } = this.#end;
    const open = [...this.#openCalls.values()];
    // After a reply that was cut short the loop runs no call, and after `length` it tells the model which one was cut off.
    if (open[0] && !isCutShort(finishReason)) {
      throw new LoopwrightError('invalid_reply', `The model's stream ended inside a call to ${open[0].toolName}`);
    }
    for (const [block, deltas] of this.#deltas) block.text += deltas.join('');
    return { content: [...this.#content, ...open], finishReason, providerMetadata, warnings: this.#warnings };
  }

  #append(block: Block, delta: string): void {
    let deltas = this.#deltas.get(block);
    if (!deltas) {
      deltas = [];
      this.#deltas.set(block, deltas);
    }
    if (deltas.push(delta) === DELTAS_PER_JOIN) block.text += deltas.splice(0).join('');
    this.#chars += delta.length;
  }

  /** Providers use an id again once its block has ended, so a start always opens a new one. */
  #block(type: Block['type'], part: { type: string; id: string }): Block {
    let block = this.#blocks[type].get(part.id);
    if (!block || part.type.endsWith('-start')) {
      block = { type, text: '' };
      this.#blocks[type].set(part.id, block);
      this.#content.push(block);
    }
    return block;
  }
}

/** The size of what a whole part carries: a file as base64, a call's input, or a hosted tool's result. */
function charsOf(part: object): number {
  const { data, input, result } = part as Readonly<Record<string, unknown>>;
  const payload = data ?? input ?? result;
  if (typeof payload === 'string') return payload.length;
  if (payload instanceof Uint8Array) return Math.ceil(payload.length / 3) * 4;
  // Spec v4 wraps a file's data in an object.
  return data ? charsOf(data) : (JSON.stringify(payload)?.length ?? 0);
}

/** A block's id may come at its start, and its signature at its end. */
function merge(earlier: SharedV3ProviderMetadata = {}, later: SharedV3ProviderMetadata): SharedV3ProviderMetadata {
  const merged = { ...earlier };
  for (const [provider, fields] of Object.entries(later)) merged[provider] = { ...earlier[provider], ...fields };
  return merged;
}
