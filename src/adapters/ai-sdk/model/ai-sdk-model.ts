import type { LanguageModelV3, LanguageModelV3CallOptions, SharedV3Warning } from '@ai-sdk/provider';
import {
  classifyError,
  describeError,
  LoopwrightError,
  type Model,
  type ModelCall,
  type ModelRequest,
  type Part,
} from '../../../index.js';
import { printable } from '../../../support/text.js';
import { UsageMeter } from '../usage.js';
import { Approvals } from './approvals.js';
import { markBreakpoints } from './cache.js';
import { dialectOf } from './dialect.js';
import { type AiSdkLanguageModel, type AiSdkOptions, checkArguments } from './options.js';
import { PrefixHashes } from './prefix.js';
import { PromptWriter } from './prompt.js';
import { withContainer, withDefaults } from './provider-options.js';
import { toReply } from './reply.js';
import { ResponseFormats } from './response-format.js';
import { type Generated, readStream } from './stream.js';
import { loopName, toolOptions } from './tools.js';

const MAX_WARNINGS = 100;

/**
 * Turns an AI SDK language model into a `Model`. Install only the provider's package, since `ai` is not needed.
 * Providers for AI SDK 6 (spec v3) and AI SDK 7 (spec v4) both work. Node 20 needs spec v3: `@ai-sdk/anthropic@3`,
 * `@ai-sdk/openai@3` or `@ai-sdk/openai-compatible@2`. With the last of these, set `includeUsage`, or most servers
 * stream no token counts.
 *
 * Each call is one request, and only the loop retries. A stream with an error, an unfinished call or no known finish
 * reason is a failed attempt. Its usage is counted, and its text is not stored. The retry policy's `idleTimeoutMs`
 * starts at the provider's first event, so raise it for a model that thinks in silence for minutes. `attemptTimeoutMs`
 * also limits the wait before that event.
 *
 * A reply's `modelId` is the id that you gave the provider, not the dated one that the server answers with. Key
 * `prices` by it. OpenRouter, xAI and Vercel's gateway report each request's cost, and the loop uses that figure.
 *
 * Any provider can continue a session that another began. Each request is adapted to the provider that gets it, and the
 * journal does not change:
 *
 * - Reasoning and its signatures go back only to the model that wrote them. DeepSeek requires reasoning with each call,
 *   so it gets any model's. Claude signs against the whole prompt, so its reasoning is left out if it comes from before
 *   a compaction, or was written under another system prompt or other tools.
 * - A tool's name or a call's id that the provider would refuse is rewritten. Mistral, for one, takes ids of exactly
 *   nine characters.
 * - Where roles must alternate, two messages of one role are joined. Where a user message may not follow a tool result,
 *   a one-line reply goes between them.
 * - Bedrock takes no calls in a request without tools, such as a wrap-up. It gets the calls and their results as text.
 *
 * The rules cover Anthropic, OpenAI, Gemini, Bedrock, Mistral, Groq, xAI, DeepSeek, OpenRouter and local servers. They
 * are chosen by the provider's name and the model's id, so Mistral's rules also apply to a Mistral model on Ollama.
 *
 * If the model is wrapped in AI SDK middleware, that may keep the prompt. It may change the list, the system message,
 * and the messages from the last reply on. Older messages are shared between requests and frozen, so it must replace
 * one with a copy to change it.
 */
export function aiSdkModel(model: AiSdkLanguageModel, options: AiSdkOptions = {}): Model {
  const checked = checkArguments(model, options);
  const { stream = true, cache, mediaTypes, nativeOutput, providerTools = {}, onWarning, ...passed } = checked;
  const provider = model as LanguageModelV3;
  const dialect = dialectOf(model, checked);
  const warn = warnOnce(model, onWarning);
  const approvals = new Approvals(dialect.author);
  const writer = new PromptWriter({ dialect, providerTools, approvals, warn });
  const prefixes = dialect.signsPrefix ? new PrefixHashes() : undefined;
  const formats = new ResponseFormats(dialect, warn);
  const defaults = withDefaults(checked, dialect);
  // A host that asks the provider for caching has taken it over, and mixed lifetimes can be refused.
  const hostsCache = defaults?.anthropic?.cacheControl;
  const wanted = dialect.cacheMarker && (cache ?? (hostsCache ? false : '5m'));
  const ttl = wanted && dialect.cacheMarker === 'bedrock-first-message' ? '5m' : wanted;
  const cachesForAnHour = (ttl || Object(hostsCache).ttl) === '1h';
  const mayHaveContainer = Object.values(providerTools).some(({ id }) => id.startsWith('anthropic.'));
  // The id that the host wrote, and keys its prices by; the server answers with a dated one.
  const { modelId } = model;

  const generate = async (sent: LanguageModelV3CallOptions, call: ModelCall, meter: UsageMeter): Promise<Generated> => {
    if (stream) return readStream((await provider.doStream(sent)).stream, call, meter);
    const whole = await provider.doGenerate(sent);
    meter.readTotal(whole);
    return whole;
  };

  return async (request, call) => {
    const tools = toolOptions(request, providerTools, dialect);
    const prefix = prefixes?.of(request, tools.tools);
    if (request.mayBeRepeat) approvals.send(request.messages);
    const prompt = writer.write(request, { prefix, callsAsText: !tools.tools && !dialect.takesCallsWithoutTools });
    if (ttl && !isOneOff(request)) markBreakpoints(prompt, dialect.cacheMarker, ttl);
    const providerOptions = mayHaveContainer ? withContainer(defaults, request.messages, dialect) : defaults;
    // Raw chunks are the only sign of a server's pings, and of the usage of a stream that breaks off.
    const sent = { ...passed, ...tools, prompt, providerOptions, abortSignal: call.signal, includeRawChunks: stream };

    const meter = new UsageMeter(dialect.provider, cachesForAnHour, (usage) => call.onUsage?.(usage, modelId));
    const approvalIds = approvals.send(request.messages);
    try {
      const generated = await formats.send(sent, request.output, (each) => generate(each, call, meter));
      for (const warning of generated.warnings) warn(describeWarning(warning));
      const { content: parts, finish } = toReply(generated, dialect, prefix);
      const content = parts.map(
        (part): Part => (part.type === 'tool-call' ? { ...part, name: loopName(part.name, request, dialect) } : part),
      );
      return { content, finish, usage: meter.usage, modelId };
    } catch (thrown) {
      const isRefused = wasRefused(thrown);
      if (isRefused) approvals.withdraw(approvalIds);
      const error = approvalIds.length === 0 || isRefused || call.signal.aborted ? thrown : asUnknownOutcome(thrown);
      const { usage } = meter;
      // A signal's reason is shared with other calls, and so cannot carry this one's usage.
      if (usage && error instanceof Error && error !== call.signal.reason) Object.assign(error, { usage, modelId });
      throw error;
    }
  };
}

/** Whether the provider turned the request down before it did any of the work. */
function wasRefused(error: unknown): boolean {
  return (
    Object(error).name === 'AI_APICallError' && Object(error).statusCode !== 200 && !classifyError(error).outcomeUnknown
  );
}

/** The loop records this, so that no other model or process sends the request's approvals again. */
function asUnknownOutcome(error: unknown): unknown {
  if (classifyError(error).outcomeUnknown) return error;
  return new LoopwrightError('outcome_unknown', describeError(error), { cause: error });
}

/** A request for a summary, whose prompt is never sent again. Caching it would only cost more. */
function isOneOff({ messages, tools, toolChoice }: ModelRequest): boolean {
  return toolChoice === 'none' && tools.length === 0 && messages.length === 1;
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
