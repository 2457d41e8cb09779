import { maxCost, maxIterations, summaryCompaction } from 'loopwright';
import { expect, test } from 'vitest';
import { LOOK, setUp } from './set-up.js';

const LOOKBACK_BLOCKS = 20;
const system = 'You report on the weather. '.repeat(200);
const prices = { 'claude-sonnet-4-5': { input: 3, output: 15, cachedInput: 0.3, cacheWrite: 3.75 } };
const breakpoints = (body) => JSON.stringify(body).match(/"cache_control":\{.*?\}/g) ?? [];

/**
 * A server with Anthropic's rules for caching: a breakpoint stores the prefix up to it, and finds an equal prefix that
 * was stored at most 20 blocks before it. A token is four characters. Each reply makes `width` calls.
 */
function cachingServer(width) {
  const stored = new Set();
  const bills = [];
  const script = ({ body }, index) => {
    const blocks = [...body.tools, ...(body.system ?? []), ...body.messages.flatMap(({ content }) => content)];
    const prefixes = [];
    for (const { cache_control, ...block } of blocks) prefixes.push((prefixes.at(-1) ?? '') + JSON.stringify(block));
    const marks = blocks.flatMap((block, at) => (block.cache_control ? [at] : []));
    const tokens = (prefix = '') => Math.ceil(prefix.length / 4);
    const inReach = (at) => marks.some((mark) => mark >= at && mark - at < LOOKBACK_BLOCKS);
    const cached = tokens(prefixes.findLast((prefix, at) => stored.has(prefix) && inReach(at)));
    for (const mark of marks) stored.add(prefixes[mark]);
    const usage = {
      input: tokens(prefixes.at(-1)),
      cached,
      written: tokens(prefixes[marks.at(-1)]) - cached,
      output: 50,
    };
    bills.push({
      ...usage,
      usd: ((usage.input - cached - usage.written) * 3 + cached * 0.3 + usage.written * 3.75 + 50 * 15) / 1e6,
    });
    return {
      calls: Array.from({ length: width }, (_, n) => ({ name: 'look', input: { city: `${index}.${n}` } })),
      usage,
    };
  };
  return { script, bills };
}

const total = (bills) => bills.reduce((sum, { usd }) => sum + usd, 0);

test.for([1, 15])('with %i calls a step, each request reads all of the one before from the cache', async (width) => {
  const { script, bills } = cachingServer(width);
  const { loop, requests, warnings } = await setUp('anthropic', script, {
    system,
    prices,
    stopWhen: [maxIterations(12)],
  });
  const { usage } = await loop.run('Go');
  expect(bills.map(({ cached }) => cached)).toEqual([0, ...bills.slice(0, -1).map(({ input }) => input)]);
  expect(requests.map(({ body }) => breakpoints(body).length)).toEqual([2, ...Array(11).fill(3)]);
  expect(usage.costUsd).toBeCloseTo(total(bills), 10);
  expect(warnings).toEqual([]);
});

test('a new session reads the tools and the system prompt from the cache', async () => {
  const { script, bills } = cachingServer(1);
  const { loop } = await setUp('anthropic', script, { system, stopWhen: [maxIterations(1)] });
  await loop.run('One');
  await loop.run('Two');
  expect(bills[1].cached).toBeGreaterThan(system.length / 4);
});

test('maxCost stops at the step that the server’s own bill passes the limit, which is later with caching', async () => {
  const steps = [];
  for (const settings of [{}, { cache: false }]) {
    const { script, bills } = cachingServer(1);
    const stopWhen = [maxCost(0.03), maxIterations(100)];
    const { loop } = await setUp('anthropic', script, { settings, system, prices, stopWhen });
    expect(await loop.run('Go')).toMatchObject({ reason: 'max_cost' });
    expect(total(bills)).toBeGreaterThanOrEqual(0.03);
    expect(total(bills.slice(0, -1))).toBeLessThan(0.03);
    steps.push(bills.length);
  }
  expect(steps[0]).toBeGreaterThan(2 * steps[1]);
});

test.for([
  ['anthropic', { cache: '1h' }, ['"cache_control":{"type":"ephemeral","ttl":"1h"}']],
  ['anthropic', { cache: false }, []],
  [
    'anthropic',
    { providerOptions: { anthropic: { cacheControl: { type: 'ephemeral', ttl: '5m' } } } },
    ['"cache_control":{"type":"ephemeral","ttl":"5m"}'],
  ],
  ['compatible', {}, []],
])('%s with %j', async ([provider, settings, expected]) => {
  const { loop, requests } = await setUp(provider, ['Done'], { settings });
  await loop.run('Go');
  expect(breakpoints(requests[0].body)).toEqual(expected);
});

test('after an overflow the summary is not cached, and the kept reasoning is not sent', async () => {
  const error = { type: 'invalid_request_error', message: 'prompt is too long: 210000 tokens > 200000 maximum' };
  const steps = [1, 2, 3, 4].map((n) => ({ reasoning: 'Hm', calls: [{ ...LOOK.calls[0], input: { city: `${n}` } }] }));
  const script = [...steps, { status: 400, body: { type: 'error', error } }, 'A summary', 'Done'];
  const { loop, requests } = await setUp('anthropic', script, {
    compaction: summaryCompaction(),
    execute: () => 'sunny '.repeat(500),
  });
  expect(await loop.run('Go')).toMatchObject({ output: 'Done' });
  expect(breakpoints(requests[5].body)).toEqual([]);
  expect(JSON.stringify(requests[6].body)).toContain('tool_use');
  expect(JSON.stringify(requests[6].body)).not.toContain('signature');
});
