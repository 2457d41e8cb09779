import type { LanguageModelV3, LanguageModelV3CallOptions, SharedV3Warning } from '@ai-sdk/provider';
import {
  classifyError,
  describeError,
  LoopwrightError,
  type Model,
  type ModelCall,
  type ModelRequest,
  type Part,
} from '../../index.js';
import { printable } from '../../support/text.js';
import { Approvals } from './approvals.js';
import { markBreakpoints } from './cache.js';
import { dialectOf, shortHash } from './dialect.js';
import { type AiSdkLanguageModel, type AiSdkOptions, checkArguments } from './options.js';
import { PromptWriter } from './prompt.js';
import { withContainer, withDefaults } from './provider-options.js';
import { toReply } from './reply.js';
import { ResponseFormats } from './response-format.js';
import { type Generated, readStream } from './stream.js';
import { loopName, toolOptions } from './tools.js';
import { UsageMeter } from './usage.js';

const MAX_WARNINGS = 100;

/**
 * Turns an AI SDK language model, of provider spec v3 or v4, into a `Model`. It calls the provider directly, so each
 * call is one request, and retries are the loop's alone. Only a request whose response format is refused is sent again.
 */
export function aiSdkModel(model: AiSdkLanguageModel, options: AiSdkOptions = {}): Model {
  const checked = checkArguments(model, options);
  const { stream = true, cache, mediaTypes, nativeOutput, providerTools = {}, onWarning, ...passed } = checked;
  const provider = model as LanguageModelV3;
  const dialect = dialectOf(model, checked);
  const warn = warnOnce(model, onWarning);
  const approvals = new Approvals(dialect.author);
  const writer = new PromptWriter({ dialect, providerTools, approvals, warn });
  const formats = new ResponseFormats(dialect, warn);
  const defaults = withDefaults(checked, dialect);
  // A host that asks the provider for caching has taken it over, and mixed lifetimes can be refused.
  const hostsCache = defaults?.anthropic?.cacheControl;
  const wanted = dialect.cacheMarker && (cache ?? (hostsCache ? false : '5m'));
  const ttl = wanted && dialect.cacheMarker === 'bedrock-first-message' ? '5m' : wanted;
  const cachesForAnHour = (ttl || Object(hostsCache).ttl) === '1h';
  const mayHaveContainer = Object.keys(providerTools).length > 0;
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
    // Claude's signatures cover the system prompt and the tools, which a later release of the agent may change.
    const prefix = dialect.signsPrefix ? shortHash(JSON.stringify([request.system, tools.tools])) : undefined;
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
