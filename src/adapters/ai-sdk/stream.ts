import type {
  LanguageModelV3Content,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
  SharedV3ProviderMetadata,
  SharedV3Warning,
} from '@ai-sdk/provider';
import { describeError, LoopwrightError, type ModelCall } from '../../index.js';
import { isCutShort } from './finish.js';
import type { UsageMeter } from './usage.js';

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

/** Reads a stream to its end. Throws if it carries an error, is aborted, or stops short of its finish. */
export async function readStream(
  stream: ReadableStream<LanguageModelV3StreamPart>,
  call: ModelCall,
  meter: UsageMeter,
): Promise<Generated> {
  const reader = stream.getReader();
  const assembly = new Assembly();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      const part = next.value;
      if (part.type === 'raw') meter.readChunk(part.rawValue);
      else if (part.type === 'finish') meter.readTotal(part);
      assembly.add(part);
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
  return assembly.finish();
}

class Assembly {
  readonly #content: LanguageModelV3Content[] = [];
  readonly #blocks = { text: new Map<string, Block>(), reasoning: new Map<string, Block>() };
  /** Calls whose input began to arrive, and which the provider has not declared whole. */
  readonly #openCalls = new Map<string, OpenCall>();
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
        if ('delta' in part) block.text += part.delta;
        if (part.providerMetadata) block.providerMetadata = merge(block.providerMetadata, part.providerMetadata);
        break;
      }
      case 'tool-input-start':
        if (part.providerExecuted) break;
        this.#openCalls.set(part.id, { type: 'tool-call', toolCallId: part.id, toolName: part.toolName, input: '' });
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
        if (part.type === 'tool-call') this.#openCalls.delete(part.toolCallId);
        if (WHOLE_PARTS.has(part.type)) this.#content.push(part as LanguageModelV3Content);
    }
  }

  finish(): Generated {
    if (!this.#end) throw new LoopwrightError('invalid_reply', "The model's stream ended without a finish reason");
    const { finishReason, providerMetadata } = this.#end;
    const open = [...this.#openCalls.values()];
    // After a reply that was cut short the loop runs no call, and after `length` it tells the model which one was cut off.
    if (open[0] && !isCutShort(finishReason)) {
      throw new LoopwrightError('invalid_reply', `The model's stream ended inside a call to ${open[0].toolName}`);
    }
    return { content: [...this.#content, ...open], finishReason, providerMetadata, warnings: this.#warnings };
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

/** A block's id may come at its start, and its signature at its end. */
function merge(earlier: SharedV3ProviderMetadata = {}, later: SharedV3ProviderMetadata): SharedV3ProviderMetadata {
  const merged = { ...earlier };
  for (const [provider, fields] of Object.entries(later)) merged[provider] = { ...earlier[provider], ...fields };
  return merged;
}
