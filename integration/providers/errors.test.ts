// Each client throws its own error for a response that is shaped as its provider documents it.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { RetryPolicy } from 'loopwright';
import { describe, expect, test } from 'vitest';
import { mockProvider, sse } from '../../test/support/mock-provider.js';
import { clients } from './clients.js';

const openai = (status, code, message, headers) => ({
  status,
  headers,
  body: { error: { message, type: status === 400 ? 'invalid_request_error' : 'error', param: null, code } },
});
const anthropic = (status, type, message, { headers, details } = {}) => ({
  status,
  headers,
  body: { type: 'error', error: { type, message, details } },
});
const gemini = (code, status, message, details) => ({
  status: code,
  body: { error: { code, message, status, details } },
});
const geminiQuota = (quotaId) =>
  gemini(429, 'RESOURCE_EXHAUSTED', 'You exceeded your current quota, please check your plan and billing details.', [
    { '@type': 'type.googleapis.com/google.rpc.QuotaFailure', violations: [{ quotaId }] },
    { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '45.8s' },
  ]);

const wait = (retryAfterMs) => ({ kind: 'rate-limit', retryAfterMs });
const [transient, quota, overflow, permanent] = ['transient', 'quota', 'context-overflow', 'permanent'].map((kind) => ({
  kind,
}));
const spent = { 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '6m0s' };

const REFUSALS = {
  openai: [
    ['a rate limit', openai(429, 'rate_limit_exceeded', 'Slow down', { 'retry-after-ms': '1200' }), wait(1200)],
    ['a hint in words', openai(429, 'rate_limit_exceeded', 'Please try again in 1.5s.'), wait(1500)],
    ['a reset header', openai(429, 'rate_limit_exceeded', 'Slow down', spent), wait(360_000)],
    ['no quota', openai(429, 'insufficient_quota', 'You exceeded your current quota'), quota],
    ['no credit', openai(429, 'credit_balance_exhausted', 'No credit'), quota],
    [
      'an overload',
      openai(503, 'server_is_overloaded', 'Busy', { 'retry-after': '2' }),
      { ...transient, retryAfterMs: 2000 },
    ],
    ['an overflow', openai(400, 'context_length_exceeded', 'Too long'), overflow],
    [
      'an oversized 429',
      openai(429, 'rate_limit_exceeded', 'Too large (TPM): Limit 30000, Requested 45000.'),
      overflow,
    ],
    ['a bad key', openai(401, 'invalid_api_key', 'Incorrect API key provided'), permanent],
  ],
  anthropic: [
    ['a rate limit', anthropic(429, 'rate_limit_error', 'Slow down', { headers: { 'retry-after': '7' } }), wait(7000)],
    ['a 429 without a hint', anthropic(429, 'rate_limit_error', 'Slow down'), { kind: 'rate-limit' }],
    [
      'a spend cap',
      anthropic(429, 'rate_limit_error', 'Cap', { details: { error_code: 'enforced_spend_limit_reached' } }),
      quota,
    ],
    ['a billing error', anthropic(402, 'billing_error', 'Pay'), quota],
    ['low credit', anthropic(400, 'invalid_request_error', 'Your credit balance is too low to access the API.'), quota],
    ['an overload', anthropic(529, 'overloaded_error', 'Overloaded'), transient],
    [
      'an overflow',
      anthropic(400, 'invalid_request_error', 'prompt is too long: 210000 tokens > 200000 maximum'),
      overflow,
    ],
    ['too many bytes', anthropic(413, 'request_too_large', 'Too large'), overflow],
    ['a bad key', anthropic(401, 'authentication_error', 'invalid x-api-key'), permanent],
  ],
  gemini: [
    ['a quota per minute', geminiQuota('GenerateRequestsPerMinutePerProjectPerModel'), wait(45_800)],
    [
      'a quota per day',
      geminiQuota('GenerateRequestsPerDayPerProjectPerModel'),
      wait(expect.toSatisfy((ms) => ms >= 45_800)),
    ],
    ['no credit', gemini(402, 'RESOURCE_EXHAUSTED', 'Your prepayment credits are depleted.'), quota],
    ['an overload', gemini(503, 'UNAVAILABLE', 'The model is overloaded.'), transient],
    [
      'an overflow',
      gemini(
        400,
        'INVALID_ARGUMENT',
        'The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).',
      ),
      overflow,
    ],
    ['a bad key', gemini(400, 'INVALID_ARGUMENT', 'API key not valid.'), permanent],
  ],
};

/** The first event of a stream, by the path that was asked for. */
function firstEvent(path) {
  if (path.endsWith('/messages'))
    return { type: 'message_start', message: { id: 'm', model: 'claude', content: [], usage: { input_tokens: 1 } } };
  if (path.endsWith('/responses'))
    return { type: 'response.output_item.added', output_index: 0, item: { type: 'message', id: 'm' } };
  if (path.endsWith('/completions')) return { choices: [{ index: 0, delta: { content: 'Half' } }] };
  return { candidates: [{ content: { role: 'model', parts: [{ text: 'Half' }] } }] };
}

/** A stream that begins well, and is then left to `next`. */
const begins =
  (next) =>
  ({ path }) => ({
    raw: (response) =>
      response
        .writeHead(200, { 'content-type': 'text/event-stream' })
        .write(sse([firstEvent(path)]), () => next(response, path)),
  });

/** How a policy reads the error that ends its only attempt. */
async function classify(request, baseURL, options, attemptTimeoutMs = Infinity) {
  const policy = new RetryPolicy({ maxRetries: 0, maxDelayMs: Infinity, attemptTimeoutMs });
  const work = ({ signal }) => request(baseURL, { signal, ...options });
  return policy.execute(work).then(
    () => 'no error',
    (error) => policy.classify(error),
  );
}

const cases = Object.entries(clients).flatMap(([api, all]) =>
  Object.entries(all).map(([name, request]) => [api, name, request]),
);
const inDoubt = { kind: 'transient', outcomeUnknown: true };

describe.for(cases)('%s, %s', ([api, name, request]) => {
  test.for(REFUSALS[api])('%s', async ([, response, expected]) => {
    const { baseURL, requests } = await mockProvider(() => response);
    for (const stream of [false, true]) {
      expect(await classify(request, baseURL, { stream })).toEqual({ ...expected, outcomeUnknown: false });
    }
    expect(requests).toHaveLength(2);
  });

  test('a policy sends a billing error once, and an overload three times', async () => {
    const counts = [];
    for (const [, response] of [quota, transient].map(({ kind }) =>
      REFUSALS[api].find((row) => row[2].kind === kind),
    )) {
      const { baseURL, requests } = await mockProvider(() => ({ ...response, headers: {} }));
      await new RetryPolicy({ minDelayMs: 0 }).execute(({ signal }) => request(baseURL, { signal })).catch(() => {});
      counts.push(requests.length);
    }
    expect(counts).toEqual([1, 3]);
  });

  test('a refused connection', async () => {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const baseURL = `http://127.0.0.1:${server.address().port}/v1`;
    await once(server.close(), 'close');
    expect(await classify(request, baseURL, {})).toEqual({ kind: 'transient', outcomeUnknown: false });
  });

  test('a reset before the response', async () => {
    const { baseURL } = await mockProvider([{ raw: ({ socket }) => socket.resetAndDestroy() }]);
    expect(await classify(request, baseURL, { stream: false })).toEqual(inDoubt);
  });

  test('a connection that is cut in mid-stream', async () => {
    const { baseURL } = await mockProvider(begins((response) => response.destroy()));
    expect(await classify(request, baseURL, { stream: true })).toEqual(inDoubt);
  });

  test('a stalled stream, under the limit of an attempt', async () => {
    const { baseURL } = await mockProvider(begins(() => {}));
    expect(await classify(request, baseURL, { stream: true }, 300)).toEqual(inDoubt);
  });

  test('an abort while it waits', async () => {
    const controller = new AbortController();
    const { baseURL } = await mockProvider([{ raw: () => controller.abort() }]);
    expect(await classify(request, baseURL, { stream: false, signal: controller.signal })).toEqual(inDoubt);
  });

  if (name === 'official') {
    test('its own timeout', async () => {
      const { baseURL } = await mockProvider([{ raw: () => {} }]);
      expect(await classify(request, baseURL, { stream: false, timeout: 100 })).toEqual(inDoubt);
    });
  }

  test('a stream that ends early: only the adapter notices', async () => {
    const { baseURL } = await mockProvider(begins((response) => response.end()));
    const expected = name === 'official' ? 'no error' : expect.objectContaining(transient);
    expect(await classify(request, baseURL, { stream: true })).toEqual(expected);
  });

  test.for([transient, quota, overflow])('an error of kind $kind inside a stream', async ({ kind }) => {
    const [, { body }] = REFUSALS[api].find((row) => row[2].kind === kind);
    const { baseURL } = await mockProvider(
      begins((response, path) => {
        const event = path.endsWith('/responses') ? { type: 'error', sequence_number: 1, ...body } : body;
        response.end(sse([event]));
      }),
    );
    expect(await classify(request, baseURL, { stream: true })).toMatchObject({ kind });
  });
});
