// What particular servers and clients put in their errors. This and `wording.ts` are data: the logic names no provider.

export const BILLING =
  /^(insufficient_(quota|funds|credits?|balance)|credit_balance_exhausted|usage_not_included|billing_(error|not_active|hard_limit_reached)|budget_exceeded|(\w+_)?(spend|usage)_limit_(exceeded|reached))$/;
export const OVERFLOW =
  /^(context_length_exceeded|model_context_window_exceeded|exceed_context_size_error|request_too_large|model_max_prompt_tokens_exceeded|ContextWindowExceededError)$/;
export const RATE_LIMIT =
  /^(rate_limit_(exceeded|error)|slow_down|RESOURCE_EXHAUSTED|[Tt]hrottlingException|retry_later)$/;
export const OVERLOAD = /^(overloaded_error|server_is_overloaded|capacity_exceeded|[Mm]odelStreamErrorException)$/;
/** How a 5xx comes inside a stream. */
export const SERVER_FAULT = /^(api_error|server_error|INTERNAL|UNAVAILABLE)$/;

/** A mistake in the calling code: this library's codes, then the AI SDK's names. */
export const MISUSE =
  /^(invalid_option|unknown_session|session_exists|damaged_journal|unsupported_version|AI_(LoadAPIKey|LoadSetting|InvalidArgument|InvalidPrompt|NoSuchModel|UnsupportedFunctionality)Error)$/;

/** Broad types, which servers also put on errors of other kinds. They decide only inside a stream, with no status. */
export const REFUSED =
  /^((invalid_request|authentication|permission|not_found)_error|invalid_(api_key|prompt)|INVALID_ARGUMENT|FAILED_PRECONDITION|PERMISSION_DENIED|UNAUTHENTICATED)$/;

/** The server checked the model's own output and refused it. The next attempt may do better. */
export const BAD_GENERATION = /^(tool_use_failed|output_parse_failed|json_validate_failed)$/;

export const RESET_HEADER = /^(x|anthropic)-ratelimit-(.+-)?reset(-(?!after).+)?$/;
/** Each holds seconds, a duration or a time. */
export const RESET_FIELDS = [
  ...['resets_at', 'reset_at', 'resetsAt', 'resetAt', 'reset_time', 'quotaResetTimeStamp'],
  ...['resets_in_seconds', 'reset_seconds', 'reset_after', 'quotaResetDelay'],
];

/** Quotas that come back at midnight, whatever wait their error suggests. The one row is Google's. */
export const DAILY_QUOTAS: readonly { readonly key: string; readonly pattern: RegExp; readonly timeZone: string }[] = [
  { key: 'quotaId', pattern: /PerDay|Daily/i, timeZone: 'America/Los_Angeles' },
];

/** How OpenAI and Groq state a limit on tokens, and then what one request asked for. */
export const LIMIT_AND_REQUESTED = /\bLimit:? (\d+), (?:Used:? \d+, )?Requested:? ~?(\d+)/;
