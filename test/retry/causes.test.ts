import assert from 'node:assert/strict';
import { classifyError, RetryPolicy } from 'loopwright';
import { afterEach, describe, expect, test, vi } from 'vitest';

const failure = (fields, message = 'It failed') => Object.assign(new Error(message), fields);
const withBody = (status, error) => failure({ status, responseBody: JSON.stringify({ error }) });
const kindOf = (error) => classifyError(error).kind;
function thrownBy(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
}

afterEach(() => void vi.useRealTimers());

describe('an overflow', () => {
  test.for([
    'prompt too long; exceeded max context length by 12 tokens',
    'tokens in request more than max tokens allowed',
    'Prompt exceeds max length',
    "The input (9500 tokens) is longer than the model's context length (9000 tokens).",
    'litellm.ContextWindowExceededError: too much',
    'too many tokens: size limit exceeded by 5 tokens.',
    'The number of tokens to keep from the initial prompt is greater than the context length',
    'invalid params, context window exceeds limit',
    'prompt token count of 9 exceeds the limit of 5',
    'Your request exceeded model token limit: 5',
    'Range of input length should be [1, 30720]',
    'The decoder prompt (length 9) is longer than the maximum model length of 5',
    'Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096',
  ])('is read from "%s", also inside a gateway’s error', (message) => {
    const raw = JSON.stringify({ error: { message } });
    const passedOn = withBody(400, { message: 'Provider returned error', metadata: { raw } });
    expect([failure({ status: 400 }, message), passedOn].map(kindOf)).toEqual(Array(2).fill('context-overflow'));
  });

  test.for([
    [429, 'Too many tokens, please wait before trying again.', 'rate-limit'],
    [undefined, 'Too many tokens, please wait before trying again.', 'transient'],
    [504, 'context deadline exceeded', 'transient'],
    [400, 'The file exceeds the limit of 5 MB', 'permanent'],
  ])('is not read from %s "%s"', ([status, message, kind]) => {
    expect(kindOf(failure({ status }, message))).toBe(kind);
  });
});

test.for([
  [429, 'Your prepayment credits are depleted.'],
  [429, 'Your project has exceeded its monthly spending cap.'],
  [403, 'Your team has either used all available credits or reached its monthly spending limit.'],
  [429, 'Insufficient balance or no resource package. Please recharge.'],
  [400, 'Budget has been exceeded! Current cost: 5'],
])('%i "%s" is spent credit', ([status, message]) => {
  expect(kindOf(failure({ status }, message))).toBe('quota');
  expect(kindOf(failure({ status: 500 }, message))).toBe('transient');
});

describe('a reset time in a body', () => {
  const now = Date.parse('2027-01-02T12:00:00Z');

  test.for([
    { type: 'usage_limit_reached', resets_at: now / 1000 + 7200 },
    { type: 'usage_limit_reached', resets_in_seconds: 7200 },
    { type: 'plan_usage_limit_exceeded', reset_at: '2027-01-02T14:00:00Z' },
    { details: [{ metadata: { quotaResetDelay: '2h0m0s' } }] },
    { metadata: { headers: { 'X-RateLimit-Remaining': '0', 'X-RateLimit-Reset': `${now + 7.2e6}` } } },
    { retry_after_seconds: 7200 },
    { message: 'Your quota will reset after 2h.' },
  ])('is waited for: %j', (error) => {
    vi.useFakeTimers({ now });
    expect(classifyError(withBody(429, error))).toMatchObject({ kind: 'rate-limit', retryAfterMs: 7.2e6 });
  });

  test('is all that tells a spent allowance from spent credit, and means nothing on other errors', () => {
    expect(kindOf(withBody(429, { type: 'usage_limit_reached' }))).toBe('quota');
    expect(classifyError(withBody(500, { resets_in_seconds: 7200 })).retryAfterMs).toBeUndefined();
  });
});

test('a refusal of the model’s own bad call is tried again, whatever the model wrote in it', () => {
  const error = withBody(400, { code: 'tool_use_failed', failed_generation: 'The prompt is too long' });
  expect(kindOf(Object.assign(error, { headers: { 'x-should-retry': 'false' } }))).toBe('transient');
  expect(kindOf(failure({ status: 424 }, 'Model produced invalid sequence as part of ToolUse'))).toBe('transient');
});

test('Groq’s own status for a full tier is an overload', () => {
  expect(kindOf(withBody(498, { code: 'capacity_exceeded' }))).toBe('transient');
});

test('a status that the provider’s package marks as passing is tried again', () => {
  expect([true, false].map((isRetryable) => kindOf(failure({ statusCode: 424, isRetryable })))).toEqual([
    'transient',
    'permanent',
  ]);
});

test.for([
  thrownBy(() => JSON.parse('null').length),
  thrownBy(() => JSON.parse('{}').stream()),
  thrownBy(() => new Function('missing')()),
  thrownBy(() => new Array(-1)),
  thrownBy(() => new URL('nowhere')),
  thrownBy(() => assert.equal(1, 2)),
  failure({ name: 'GraphInterrupt' }),
  failure({ is_bubble_up: true }),
  failure({ digest: 'NEXT_REDIRECT;replace;/login;307;' }),
  new (class CancelledFailure extends Error {})(),
])('a programming error or a control signal is thrown at once: %s', async (error) => {
  const work = vi.fn(() => Promise.reject(error));
  await expect(new RetryPolicy({ minDelayMs: 0 }).execute(work)).rejects.toBe(error);
  expect(work).toHaveBeenCalledTimes(1);
  expect(kindOf(new Error('Could not go on', { cause: error }))).toBe('permanent');
});

test.for([
  new TypeError('fetch failed'),
  new TypeError('terminated'),
  new TypeError('Load failed'),
  new TypeError('NetworkError when attempting to fetch resource.'),
  new TypeError('Something new', { cause: failure({ code: 'ECONNRESET' }) }),
  thrownBy(() => JSON.parse('{"cut')),
  Object.assign(new TypeError('Bad gateway'), { status: 502 }),
])('a failure of the network is transient, whatever its class: %s', (error) => {
  expect(kindOf(error)).toBe('transient');
});
