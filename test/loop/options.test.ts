import {
  allOf,
  anyOf,
  ExecutionLoop,
  errorThreshold,
  fallback,
  maxCost,
  maxIterations,
  maxTokens,
  RetryPolicy,
  stopCondition,
  summaryCompaction,
  timeoutMs,
  tool,
  windowCompaction,
} from 'loopwright';
import { expect, test } from 'vitest';
import { agent, never, spyTool } from './support.js';

const loopWith = (options) => new ExecutionLoop({ model: never, ...options });
const misuse = (key) => expect.objectContaining({ code: 'invalid_option', message: expect.stringContaining(key) });

/** Each numeric option, and whether it takes zero. */
const numbers = {
  maxIterations: [maxIterations, true],
  timeoutMs: [timeoutMs, true],
  maxTokens: [maxTokens, true],
  maxCost: [maxCost, true],
  errorThreshold: [errorThreshold, false],
  deadlineMs: [(deadlineMs) => stopCondition('x', never, { deadlineMs }), true],
  concurrency: [(concurrency) => loopWith({ concurrency }), false],
  maxResultChars: [(maxResultChars) => loopWith({ maxResultChars }), false],
  idleTimeoutMs: [(idleTimeoutMs) => loopWith({ idleTimeoutMs }), false],
  maxCrashes: [(maxCrashes) => loopWith({ maxCrashes }), true],
  maxCorrections: [(maxCorrections) => loopWith({ maxCorrections }), true],
  'tool: timeoutMs': [(limit) => tool({ execute: never, timeoutMs: limit }), false],
  keepIterations: [(keepIterations) => windowCompaction({ keepIterations }), false],
  afterTokens: [(afterTokens) => summaryCompaction({ afterTokens }), false],
  restMs: [(restMs) => fallback(never, never, { restMs }), true],
};

test.for(Object.keys(numbers))('%s refuses a bad number by name, and takes Infinity', (key) => {
  const [make, takesZero] = numbers[key];
  for (const bad of [Number.NaN, -1, -Infinity, '10', null, ...(takesZero ? [] : [0])])
    expect(() => make(bad)).toThrow(misuse(key));
  for (const good of [Infinity, 1, ...(takesZero ? [0] : [])]) expect(() => make(good)).not.toThrow();
});

test.for([maxIterations(0), timeoutMs(0), maxTokens(0), maxCost(0)])(
  'a $name of zero makes no call',
  async (condition) => {
    const { loop, model } = agent([], { stopWhen: [condition] });
    expect([(await loop.run('go')).reason, model.requests]).toEqual([condition.name, []]);
  },
);

test.for([
  ['maxIteration', () => loopWith({ maxIteration: 5 })],
  ['model', () => loopWith({ model: { modelId: 'not wrapped' } })],
  ['stopWhen.0', () => loopWith({ stopWhen: [maxIterations] })],
  ['retry.model', () => loopWith({ retry: { model: { maxRetries: 1 } } })],
  ['retry: expected { model, tools }', () => loopWith({ retry: new RetryPolicy() })],
  ['the keys here are name, model, system', () => loopWith({ maxIterations: 3 })],
  ['modle', () => loopWith({ retry: { modle: {} } })],
  ['store', () => loopWith({ store: '.loops' })],
  ['tools.work', () => loopWith({ tools: { work: { execute: never } } })],
  ['idempotant', () => loopWith({ tools: { work: { ...spyTool(), idempotant: true } } })],
  ['prices', () => loopWith({ prices: { input: Number.NaN, output: 1 } })],
  ['compaction', () => loopWith({ compaction: { keep: 2 } })],
  ['afterIterations', () => windowCompaction({ keepIterations: 5, afterIterations: 2 })],
  ['needsAproval', () => tool({ execute: never, needsAproval: true })],
  ['execute', () => tool({ execute: 'run' })],
  ['anyOf', () => anyOf()],
  ['allOf', () => allOf([maxIterations(1)])],
  ['name', () => stopCondition('', never)],
])('construction names %s', ([key, make]) => {
  expect(make).toThrow(misuse(key));
});

test.for([
  ['input', (loop) => loop.run(' ')],
  ['`messages` option', (loop) => loop.run([{ role: 'user', content: 'hi' }])],
  ['sessionId', (loop) => loop.run('go', { sessionId: '' })],
  ['sesionId', (loop) => loop.run('go', { sesionId: 's' })],
  ['signal', (loop) => loop.run('go', { signal: new AbortController() })],
  ['messages', (loop) => loop.run('go', { messages: [{ role: 'user', content: 5 }] })],
  ['approvals.a', (loop) => loop.resume('s', { approvals: { a: 'no' } })],
])('a run rejects for misuse, and names %s', async ([key, call]) => {
  await expect(call(loopWith())).rejects.toThrow(misuse(key));
});
