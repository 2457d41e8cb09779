import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  SharedV3ProviderOptions,
  SharedV3Warning,
} from '@ai-sdk/provider';
import { type Model, type ModelRequest, type Part, printable } from '../../index.js';
import { markBreakpoints } from './cache.js';
import { type Dialect, dialectOf, shortHash } from './dialect.js';
import { type AiSdkLanguageModel, type AiSdkOptions, checkArguments } from './options.js';
import { PromptWriter } from './prompt.js';
import { toReply } from './reply.js';
import { readStream } from './stream.js';
import { loopName, toolOptions } from './tools.js';

const MAX_WARNINGS = 100;

/**
 * Turns an AI SDK language model, of provider spec v3 or v4, into a `Model`. It calls the provider directly, so each
 * call is one request, and retries are the loop's alone.
 */
export function aiSdkModel(model: AiSdkLanguageModel, options: AiSdkOptions = {}): Model {
  const checked = checkArguments(model, options);
  const { stream = true, cache, mediaTypes, providerTools = {}, onWarning, ...passed } = checked;
  const provider = model as LanguageModelV3;
  const dialect = dialectOf(model, checked);
  const warn = warnOnce(model, onWarning);
  const writer = new PromptWriter(dialect, warn);
  const providerOptions = withDefaults(checked.providerOptions as SharedV3ProviderOptions | undefined, dialect);
  // A host that asks the provider for caching has taken it over, and mixed lifetimes can be refused.
  const ttl = dialect.claude && (cache ?? (providerOptions?.anthropic?.cacheControl ? false : '5m'));
  // Raw chunks are the only sign of a server's pings.
  const constant = { ...passed, providerOptions, includeRawChunks: stream };

  return async (request, call) => {
    const tools = toolOptions(request, providerTools, dialect);
    // Claude's signatures cover the system prompt and the tools, which a later release of the agent may change.
    const prefix = dialect.claude ? shortHash(JSON.stringify([request.system, tools.tools])) : undefined;
    const prompt = writer.write(request, prefix);
    if (ttl && !isOneOff(request)) markBreakpoints(prompt, ttl);
    const sent: LanguageModelV3CallOptions = { prompt, abortSignal: call.signal, ...tools, ...constant };
    const generated = stream
      ? await readStream((await provider.doStream(sent)).stream, call)
      : await provider.doGenerate(sent);
    for (const warning of generated.warnings) warn(describeWarning(warning));
    const { content: parts, finish, usage } = toReply(generated, dialect);
    const content = parts.map((part): Part => {
      if (part.type === 'tool-call') return { ...part, name: loopName(part.name, request, dialect) };
      if (part.type !== 'reasoning' || !prefix || !part.providerData) return part;
      return { ...part, providerData: { ...(part.providerData as object), loopwright: { prefix } } };
    });
    // The id that the host wrote, and keys its prices by; the server answers with a dated one.
    return { content, finish, usage, modelId: model.modelId };
  };
}

/** A request for a summary, whose prompt is never sent again. Caching it would only cost more. */
function isOneOff({ messages, tools, toolChoice }: ModelRequest): boolean {
  return toolChoice === 'none' && tools.length === 0 && messages.length === 1;
}

/** By default the Responses API is sent references to items that it stores, which expire. The journal does not. */
function withDefaults(
  options: SharedV3ProviderOptions | undefined,
  dialect: Dialect,
): SharedV3ProviderOptions | undefined {
  if (!dialect.responses) return options;
  const key = options?.azure && dialect.provider.includes('azure') ? 'azure' : 'openai';
  return { ...options, [key]: { ...options?.[key], store: options?.[key]?.store ?? false } };
}

function describeWarning(warning: SharedV3Warning): string {
  if ('message' in warning) return warning.message;
  return [`${warning.feature} is ${warning.type === 'unsupported' ? 'not supported' : 'adapted'}`, warning.details]
    .filter(Boolean)
    .join(': ');
}

function warnOnce({ modelId }: AiSdkLanguageModel, onWarning: AiSdkOptions['onWarning']): (message: string) => void {
  const told = new Set<string>();
  return (message) => {
    const line = printable(`${modelId}: ${message}`, 300);
    if (told.has(line) || told.size >= MAX_WARNINGS) return;
    told.add(line);
    if (onWarning) onWarning(line);
    else console.warn(`loopwright: ${line}`);
  };
}
