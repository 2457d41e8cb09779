import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import fc from 'fast-check';
import { classifyError, LoopwrightError, RetryLaterError } from 'loopwright';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';

const failure = (fields, message = 'It failed') => Object.assign(new Error(message), fields);
const gemini = (status, error) => failure({ status }, JSON.stringify({ error: { code: status, ...error } }));
const exhausted = (quotaId, message = 'You exceeded your current quota, please check your plan and billing details.') =>
  gemini(429, {
    status: 'RESOURCE_EXHAUSTED',
    message,
    details: [{ violations: [{ quotaId }] }, { retryDelay: '36s' }],
  });

describe('the kind', () => {
  test.for([
    ...[408, 409, 500, 502, 503, 504, 529].map((status) => [status, 'transient']),
    ...[400, 401, 403, 404, 422].map((status) => [status, 'permanent']),
    [402, 'quota'],
    [413, 'context-overflow'],
    [429, 'rate-limit'],
  ])('of status %i is %s, wherever a client keeps it', ([status, kind]) => {
    const shapes = [{ status }, { statusCode: status }, { response: { status } }, { cause: failure({ status }) }];
    expect(shapes.map((shape) => classifyError(failure(shape)).kind)).toEqual(shapes.map(() => kind));
  });

  test.for([
    'insufficient_quota',
    'credit_balance_exhausted',
    'organization_usage_limit_exceeded',
    'organization_spend_limit_exceeded',
    'project_spend_limit_exceeded',
    'api_key_spend_limit_exceeded',
  ])('of a 429 with code %s is quota, whatever its headers say', (code) => {
    const headers = { 'retry-after': '1', 'x-should-retry': 'true' };
    for (const shape of [{ code }, { error: { code } }, { responseBody: JSON.stringify({ error: { type: code } }) }]) {
      expect(classifyError(failure({ status: 429, headers, ...shape }))).toEqual({
        kind: 'quota',
        outcomeUnknown: false,
      });
    }
  });

  const spendCap = { type: 'rate_limit_error', details: { error_code: 'enforced_spend_limit_reached' } };
  test.for([
    ['a spend cap', failure({ status: 429, error: { error: spendCap } }), 'quota'],
    ['low credit', failure({ status: 400 }, 'Your credit balance is too low to access the API'), 'quota'],
    ['an own limit', failure({ status: 400 }, 'You have reached your specified workspace API usage limits'), 'quota'],
    ['prepaid credit', gemini(402, { status: 'RESOURCE_EXHAUSTED' }), 'quota'],
    ['a limit of 0', exhausted('PerDay', 'Quota exceeded for metric: requests, limit: 0, model: pro'), 'quota'],
    ['a minute’s quota in billing words', exhausted('RequestsPerMinute'), 'rate-limit'],
    ['an overload in a stream', { type: 'overloaded_error' }, 'transient'],
    ['a rate limit in a stream', { error: { type: 'rate_limit_error' } }, 'rate-limit'],
    ['a bad request in a stream', { type: 'invalid_request_error' }, 'permanent'],
    ['a broad type on a 500', failure({ status: 500, type: 'invalid_request_error' }), 'transient'],
    ['an oversized 429', failure({ status: 429 }, 'Too large: Limit 30000, Requested 30001.'), 'context-overflow'],
    ['a 429 that fits', failure({ status: 429 }, 'Too large: Limit 30000, Used 9, Requested 30000.'), 'rate-limit'],
    ['a spent 403', failure({ status: 403, headers: { 'X-RateLimit-Remaining': '0' } }), 'rate-limit'],
    ['a 403 with a wait', failure({ status: 403, headers: { 'Retry-After': '60' } }), 'rate-limit'],
    ['an overflow by code', failure({ status: 400, code: 'context_length_exceeded' }), 'context-overflow'],
    ['x-should-retry: false', failure({ status: 500, headers: { 'x-should-retry': 'false' } }), 'permanent'],
    ['x-should-retry: true', failure({ status: 400, headers: { 'x-should-retry': 'true' } }), 'transient'],
    ['misuse', new LoopwrightError('invalid_option', 'bad'), 'permanent'],
    ['a missing key', failure({ name: 'AI_LoadAPIKeyError' }), 'permanent'],
    ['a broken reply', new LoopwrightError('invalid_reply', 'cut'), 'transient'],
    ['an exit status', failure({ status: 1 }), 'transient'],
    ['one of several', new AggregateError([new Error('a'), failure({ status: 402 })]), 'quota'],
    ['words alone', new Error('quota 429 billing rate limit 400'), 'transient'],
  ])('of %s', ([, error, kind]) => {
    expect(classifyError(error).kind).toBe(kind);
  });

  test.for([
    'prompt is too long: 210000 tokens > 200000 maximum',
    'input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000',
    "This model's maximum context length is 65536 tokens.",
    'Your input exceeds the context window of this model.',
    'The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).',
    'Input is too long for requested model.',
    'the request exceeds the available context size',
  ])('of "%s" is context-overflow', (message) => {
    expect(classifyError(failure({ status: 400 }, message)).kind).toBe('context-overflow');
  });
});

describe('the wait', () => {
  beforeEach(() => void vi.useFakeTimers({ now: new Date('2027-01-02T12:00:00Z') }));
  afterEach(() => void vi.useRealTimers());

  test.for([
    [{ 'retry-after-ms': '250', 'retry-after': '1' }, 250],
    [{ 'Retry-After': '277403' }, 277_403_000],
    [{ 'RETRY-AFTER': ' 1.5 ' }, 1500],
    [{ 'retry-after': '0' }, 0],
    [{ 'retry-after': 'Sat, 02 Jan 2027 12:00:30 GMT' }, 30_000],
    [{ 'retry-after': 'Sat, 02 Jan 2027 11:00:00 GMT' }, 0],
    [{ 'retry-after': '9'.repeat(400) }, 365 * 86_400_000],
    ...['', 'soon', '-5', 'NaN', 'a:b'].map((value) => [{ 'retry-after': value }, undefined]),
    [{ 'x-ratelimit-reset-tokens': '1h6m0.5s' }, 3_960_500],
    [{ 'x-ratelimit-reset': '1798891260', 'x-ratelimit-remaining': '0' }, 60_000],
    [
      {
        'x-ratelimit-remaining-requests': '0',
        'x-ratelimit-reset-requests': '20ms',
        'x-ratelimit-remaining-tokens': '9000',
        'x-ratelimit-reset-tokens': '6m0s',
      },
      20,
    ],
    [
      {
        'anthropic-ratelimit-input-tokens-remaining': '0',
        'anthropic-ratelimit-input-tokens-reset': '2027-01-02T12:00:12Z',
        'anthropic-ratelimit-requests-remaining': '49',
        'anthropic-ratelimit-requests-reset': '2027-01-02T12:01:00Z',
      },
      12_000,
    ],
  ])('is read from %j', ([headers, ms]) => {
    for (const shape of [{ headers }, { headers: new Headers(headers) }, { responseHeaders: headers }]) {
      expect(classifyError(failure({ status: 429, ...shape })).retryAfterMs).toBe(ms);
    }
  });

  test.for([
    ['Please try again in 45.8s. Visit', 45_800],
    ['Please try again in 7m12s.', 432_000],
    ['Please try again in 120ms', 120],
    ['Please retry after 20 seconds.', 20_000],
    ['Try again in 5 different ways', undefined],
  ])('is read from "%s"', ([message, ms]) => {
    expect(classifyError(failure({ status: 429 }, message)).retryAfterMs).toBe(ms);
  });

  test('is the longer of RetryInfo and the message', () => {
    expect(classifyError(exhausted('PerMinute')).retryAfterMs).toBe(36_000);
    expect(classifyError(exhausted('PerMinute', 'Please retry in 36.8s.')).retryAfterMs).toBe(36_800);
  });

  test('is not taken from reset headers on other errors, or from a tool’s prose', () => {
    const headers = { 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '6m0s' };
    expect(classifyError(failure({ status: 500, headers })).retryAfterMs).toBeUndefined();
    expect(classifyError(new Error('The shop is shut: try again in 8 hours')).retryAfterMs).toBeUndefined();
  });

  test.for([
    ['2027-01-02T12:00:00Z', '2027-01-03T08:00:00Z'],
    ['2027-07-02T06:30:00Z', '2027-07-02T07:00:00Z'],
    ['2027-11-07T07:30:00Z', '2027-11-08T08:00:00Z'],
  ])('for a daily quota at %s lasts until %s', ([now, reset]) => {
    vi.setSystemTime(new Date(now));
    expect(classifyError(exhausted('GenerateRequestsPerDayPerProjectPerModel-FreeTier'))).toMatchObject({
      kind: 'rate-limit',
      retryAfterMs: Date.parse(reset) - Date.parse(now),
    });
  });

  test('of an inner policy reaches an outer one', () => {
    expect(classifyError(new RetryLaterError(90_000, new Error('busy')))).toMatchObject({
      kind: 'rate-limit',
      retryAfterMs: 90_000,
    });
  });
});

describe('the outcome', () => {
  const fetchFailed = (cause) => new TypeError('fetch failed', { cause });

  test.for([
    new LoopwrightError('timeout', 'late'),
    new DOMException('late', 'TimeoutError'),
    new DOMException('stop', 'AbortError'),
    new (class APIConnectionTimeoutError extends Error {})(),
    fetchFailed(new Error('something new')),
    new AggregateError([failure({ code: 'ECONNREFUSED' }), failure({ code: 'ECONNRESET' })]),
    failure({ name: 'McpError', code: -32001 }),
    failure({ killed: true }),
    ...['ETIMEDOUT', 'ECONNRESET', 'EPIPE', 'UND_ERR_HEADERS_TIMEOUT'].map((code) => failure({ code })),
    ...[408, 500, 502, 504].map((status) => failure({ status })),
    failure({ status: 503, cause: failure({ status: 504 }) }),
    failure({ killed: false, signal: 'SIGKILL' }),
    failure({ original: failure({ code: 'ECONNRESET' }) }),
    ...['StripeConnectionError', 'MongoNetworkError'].map((name) => failure({ name })),
    ...['PROTOCOL_CONNECTION_LOST', 'PROTOCOL_SEQUENCE_TIMEOUT', 'ETIMEOUT', 'ESOCKET'].map((code) =>
      failure({ code }),
    ),
  ])('is unknown after error %#, also when it is wrapped', (error) => {
    expect(classifyError(error)).toEqual({ kind: 'transient', outcomeUnknown: true });
    expect(classifyError(new Error('Could not charge', { cause: error })).outcomeUnknown).toBe(true);
  });

  test.for([
    ...['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'CERT_HAS_EXPIRED'].map((code) => fetchFailed(failure({ code }))),
    fetchFailed(new AggregateError([failure({ code: 'ENETUNREACH', syscall: 'connect' })])),
    ...[400, 429, 503].map((status) => failure({ status })),
    new Error('The timeout setting was reset, and the contract terminated'),
    new TypeError('x is not a function'),
    new Error('Order 504 was not found'),
    new Error('timeout must be a number'),
    new Error('Command failed: npm test\nError: Test timed out in 5000ms'),
    failure({ status: 401 }, 'Your session timed out'),
    new Error('Could not send: fetch failed', { cause: failure({ code: 'ECONNREFUSED' }) }),
  ])('is known after error %#', (error) => {
    expect(classifyError(error).outcomeUnknown).toBe(false);
  });

  test.for([
    'Missing required field: timeout',
    'Request timed out after 30s',
    'HTTP 504',
    'read ECONNRESET',
    'fetch failed',
  ])('is not decided by the words %j', (message) =>
    expect(classifyError(new Error(message)).outcomeUnknown).toBe(false),
  );

  test('follows what real sockets and files throw', async () => {
    const server = createServer((request, response) => {
      if (request.url === '/reset') request.socket.resetAndDestroy();
      if (request.url === '/cut') response.write('half', () => request.socket.destroy());
    }).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const url = `http://127.0.0.1:${server.address().port}`;
    const unknown = (work) => work.then(undefined, (error) => classifyError(error).outcomeUnknown);

    expect(await unknown(fetch(`${url}/reset`))).toBe(true);
    expect(await unknown(fetch(`${url}/cut`).then((response) => response.text()))).toBe(true);
    expect(await unknown(fetch(`${url}/stall`, { signal: AbortSignal.timeout(20) }))).toBe(true);
    server.close().closeAllConnections();
    await once(server, 'close');
    await expect.poll(() => unknown(fetch(url))).toBe(false);
    expect(await unknown(readFile('no-such-file'))).toBe(false);
  });

  test('is unknown when the chain is too long to read', () => {
    let error = failure({ code: 'ECONNRESET' });
    for (let depth = 0; depth < 1000; depth++) error = new Error('wrapped', { cause: error });
    expect(classifyError(error).outcomeUnknown).toBe(true);
  });
});

test('a cycle or a throwing getter hides nothing else', () => {
  const error = failure({ code: 'ECONNRESET', status: 429 });
  error.cause = error;
  Object.defineProperty(error, 'headers', { get: () => expect.unreachable() });
  expect(classifyError(error)).toEqual({ kind: 'rate-limit', outcomeUnknown: true });
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  expect(classifyError(proxy).kind).toBe('transient');
});

test('any value can be classified', () => {
  const key = fc.constantFrom('cause', 'errors', 'status', 'code', 'headers', 'message', 'retry-after', 'retryDelay');
  const anything = fc.anything({ key, withBigInt: true, withMap: true, withSet: true, withNullPrototype: true });
  fc.assert(
    fc.property(anything, (value) => void expect(classifyError(value).retryAfterMs ?? 0).toBeGreaterThanOrEqual(0)),
    { seed: 1, numRuns: 500 },
  );
});
