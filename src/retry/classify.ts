import { type Evidence, gatherEvidence } from './evidence.js';
import { isOutcomeUnknown } from './outcome.js';
import { waitHintMs } from './wait-hint.js';

/** What an error means for a retry. */
export interface Classification {
  /** Only `transient` and `rate-limit` errors are retried. */
  readonly kind: 'transient' | 'rate-limit' | 'quota' | 'context-overflow' | 'permanent';
  /** How long the server asked us to wait. */
  readonly retryAfterMs?: number | undefined;
  /** The request may have been carried out all the same, as after a timeout or a reset connection. */
  readonly outcomeUnknown?: boolean | undefined;
}

type Kind = Classification['kind'];

const BILLING =
  /^(insufficient_quota|credit_balance_exhausted|billing_(error|not_active|hard_limit_reached)|\w+_(spend|usage)_limit_(exceeded|reached))$/;
const OVERFLOW =
  /^(context_length_exceeded|model_context_window_exceeded|exceed_context_size_error|request_too_large)$/;
const RATE_LIMIT = /^(rate_limit_(exceeded|error)|slow_down|RESOURCE_EXHAUSTED|ThrottlingException|retry_later)$/;
const OVERLOAD = /^(overloaded_error|server_is_overloaded)$/;

/** A mistake in the calling code: this library's codes, then the AI SDK's names. */
const MISUSE =
  /^(invalid_option|unknown_session|session_exists|damaged_journal|unsupported_version|AI_(LoadAPIKey|LoadSetting|InvalidArgument|InvalidPrompt|NoSuchModel|UnsupportedFunctionality)Error)$/;

/** Broad types, which servers also put on errors of other kinds. They decide only inside a stream, with no status. */
const REFUSED =
  /^((invalid_request|authentication|permission|not_found)_error|invalid_(api_key|prompt)|INVALID_ARGUMENT|FAILED_PRECONDITION|PERMISSION_DENIED|UNAUTHENTICATED)$/;

/** Anthropic reports spent credit and a limit of your own as a plain 400. Gemini's limit of 0 never resets. */
const BILLING_MESSAGE = /credit balance is too low|reached your specified (\w+ )?API usage limits|, limit: 0(?![\d.])/i;

/** For the providers that give an overflow no code of its own. */
const OVERFLOW_MESSAGES: readonly RegExp[] = [
  /prompt is too long|exceed context limit/i, // Anthropic
  /maximum context length|exceeds the context window/i, // OpenAI, DeepSeek, Mistral, OpenRouter, vLLM
  /input token count.{0,40} exceeds the maximum/i, // Gemini
  /input is too long for requested model/i, // Bedrock
  /maximum prompt length is \d/i, // xAI
  /reduce the length of the messages/i, // Groq
  /exceeds the (available context size|context length)/i, // llama.cpp, Ollama
];

/** Reads an error from an SDK, `fetch` or a socket. One that it does not recognise is `transient`. Never throws. */
export function classifyError(error: unknown): Classification {
  const evidence = gatherEvidence(error);
  const kind = hopelessKind(evidence) ?? advisedKind(evidence);
  const outcomeUnknown = isOutcomeUnknown(evidence);
  const isRetried = kind === 'transient' || kind === 'rate-limit';
  const retryAfterMs = isRetried ? waitHintMs(evidence, kind === 'rate-limit') : undefined;
  return retryAfterMs === undefined ? { kind, outcomeUnknown } : { kind, retryAfterMs, outcomeUnknown };
}

/** What no wait can cure, whatever the status and the headers advise. */
function hopelessKind({ codes, messages, statuses: [status] }: Evidence): Kind | undefined {
  if (matches(codes, MISUSE)) return 'permanent';
  if (matches(codes, BILLING) || status === 402) return 'quota';
  if (status !== undefined && status < 500 && matches(messages, BILLING_MESSAGE)) return 'quota';
  if (matches(codes, OVERFLOW)) return 'context-overflow';
  if (status === 429 || matches(codes, RATE_LIMIT)) {
    return messages.some(exceedsWholeLimit) ? 'context-overflow' : undefined;
  }
  const overflows = status === 413 || OVERFLOW_MESSAGES.some((pattern) => matches(messages, pattern));
  return overflows ? 'context-overflow' : undefined;
}

function advisedKind(evidence: Evidence): Kind {
  const kind = usualKind(evidence);
  const advice = evidence.headers.get('x-should-retry')?.toLowerCase();
  if (advice === 'false') return 'permanent';
  return advice === 'true' && kind === 'permanent' ? 'transient' : kind;
}

function usualKind({ codes, statuses: [status], headers }: Evidence): Kind {
  if (matches(codes, OVERLOAD)) return 'transient';
  if (matches(codes, RATE_LIMIT) || status === 429) return 'rate-limit';
  if (status === undefined) return matches(codes, REFUSED) ? 'permanent' : 'transient';
  // GitHub and others refuse with 403 when a rate limit is spent.
  if (status === 403 && (headers.get('x-ratelimit-remaining') === '0' || headers.has('retry-after')))
    return 'rate-limit';
  return status >= 500 || status === 408 || status === 409 ? 'transient' : 'permanent';
}

/** One request asks for more tokens than a whole minute allows, so only a shorter prompt can pass. */
function exceedsWholeLimit(message: string): boolean {
  const [, limit, requested] = /\bLimit:? (\d+), (?:Used:? \d+, )?Requested:? ~?(\d+)/.exec(message) ?? [];
  return Number(requested) > Number(limit);
}

function matches(texts: readonly string[], pattern: RegExp): boolean {
  return texts.some((text) => pattern.test(text));
}
