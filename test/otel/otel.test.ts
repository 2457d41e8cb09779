import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { context, metrics, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import * as conventions from '@opentelemetry/semantic-conventions/incubating';
import { ExecutionLoop, maxIterations, RetryPolicy, stopCondition, timeoutMs, tool } from 'loopwright';
import { otelListener } from 'loopwright/otel';
import { scriptedModel } from 'loopwright/testing';
import { expect, onTestFinished, test } from 'vitest';

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

const quick = new RetryPolicy({ maxRetries: 1, minDelayMs: 1 });
const boom = (message, fields) => Object.assign(new Error(message), fields);
const never = () => new Promise(() => {});
const tools = {
  echo: tool({ input: { type: 'object' }, execute: (input) => input }),
  fail: tool({ retry: quick, execute: () => Promise.reject(boom('PRIVATE tool error')) }),
  hang: tool({ execute: never }),
  ask: tool({ needsApproval: true, execute: () => 'sent' }),
};

function traced(script, loopOptions = {}, options = {}) {
  const exporter = new InMemorySpanExporter();
  const started = [];
  const counter = { onStart: (span) => started.push(span), onEnd() {}, async forceFlush() {}, async shutdown() {} };
  const tracer = new BasicTracerProvider({ spanProcessors: [counter, new SimpleSpanProcessor(exporter)] }).getTracer(
    't',
  );
  const loop = new ExecutionLoop({ model: scriptedModel(script), tools, retry: { model: quick }, ...loopOptions });
  loop.on('*', otelListener({ tracer, ...options }));
  const errors = [];
  loop.on('listener-error', ({ error }) => errors.push(error));
  const spans = (prefix = '') => {
    expect(errors).toEqual([]);
    expect(started.filter(({ ended }) => !ended).map(({ name }) => name)).toEqual([]);
    return exporter.getFinishedSpans().filter(({ name }) => name.startsWith(prefix));
  };
  return { loop, tracer, spans };
}

const idOf = (span) => span.spanContext().spanId;
const ms = ([seconds, nanos]) => seconds * 1000 + Math.round(nanos / 1e6);
const usage = { inputTokens: 100, outputTokens: 10, cachedInputTokens: 60, cacheWriteTokens: 20, costUsd: 0.5 };

test('a run, its model calls and its tools are spans under the active one', async () => {
  const { loop, tracer, spans } = traced(
    [
      { call: 'echo', id: 'c1', usage, modelId: 'm-1' },
      { stream: ['Do', 'ne'], delayMs: 20, usage, modelId: 'm-1' },
    ],
    {},
    { agentName: 'digest', providerName: 'anthropic', modelId: 'm' },
  );
  const { messages } = await tracer.startActiveSpan('request', (span) =>
    loop.run('Go', { sessionId: 's' }).finally(() => span.end()),
  );

  const [first, echo, second, run, request] = spans();
  expect(spans().map(({ name, kind }) => [name, kind])).toEqual([
    ['chat m', SpanKind.CLIENT],
    ['execute_tool echo', SpanKind.INTERNAL],
    ['chat m', SpanKind.CLIENT],
    ['invoke_agent digest', SpanKind.INTERNAL],
    ['request', SpanKind.INTERNAL],
  ]);
  expect(run.parentSpanContext.spanId).toBe(idOf(request));
  for (const child of [first, echo, second]) {
    expect(child.parentSpanContext.spanId).toBe(idOf(run));
    expect(ms(child.startTime)).toBeGreaterThanOrEqual(ms(run.startTime));
    expect(ms(child.endTime)).toBeLessThanOrEqual(ms(run.endTime));
  }
  expect(ms(second.duration)).toBeGreaterThanOrEqual(35);
  expect(second.attributes['gen_ai.response.time_to_first_chunk']).toBeGreaterThan(0);
  expect(first.attributes).toEqual({
    'gen_ai.operation.name': 'chat',
    'gen_ai.conversation.id': 's',
    'gen_ai.agent.name': 'digest',
    'gen_ai.provider.name': 'anthropic',
    'gen_ai.request.model': 'm',
    'gen_ai.response.model': 'm-1',
    'gen_ai.response.finish_reasons': ['tool_call'],
    'gen_ai.usage.input_tokens': 100,
    'gen_ai.usage.output_tokens': 10,
    'gen_ai.usage.cache_read.input_tokens': 60,
    'gen_ai.usage.cache_write.input_tokens': 20,
    'gen_ai.usage.cost': 0.5,
    'loopwright.usage.cost_usd': 0.5,
  });
  expect(echo.attributes).toMatchObject({ 'gen_ai.tool.call.id': messages[2].callId, 'loopwright.tool.status': 'ok' });
  expect(run.attributes).toMatchObject({ 'gen_ai.usage.input_tokens': 200, 'loopwright.run.status': 'completed' });
});

function metered() {
  const reader = new (class extends MetricReader {
    async onForceFlush() {}
    async onShutdown() {}
  })();
  const provider = new MeterProvider({ readers: [reader] });
  async function points() {
    const all = (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    return Object.fromEntries(all.map(({ descriptor, dataPoints }) => [descriptor.name, dataPoints]));
  }
  return { provider, points };
}

test('tokens and durations are metrics, under the model that replied and with no id', async () => {
  const { provider, points } = metered();
  const calls = [{ call: 'echo' }, { call: 'made up' }];
  const { loop, spans } = traced([
    { calls, usage, modelId: 'm' },
    { stream: ['Do', 'ne'], usage, modelId: 'm' },
    boom('No', { status: 400 }),
  ]);
  // As when an SDK starts after the loop was made.
  metrics.setGlobalMeterProvider(provider);
  onTestFinished(() => metrics.disable());
  await loop.run('Go');
  await loop.run('Again');

  const chat = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': 'm', 'gen_ai.response.model': 'm' };
  const counted = (value) => [{ value, attributes: { ...chat, 'gen_ai.token.modality': 'unknown' } }];
  const found = await points();
  expect(found).toMatchObject({
    'gen_ai.client.inference.usage.input_tokens': counted(200),
    'gen_ai.client.inference.usage.output_tokens': counted(20),
    'gen_ai.client.inference.usage.cache_read.input_tokens': counted(120),
    'gen_ai.client.inference.usage.cache_write.input_tokens': counted(40),
    'gen_ai.client.inference.operation.input_tokens': [{ value: { count: 2, sum: 200 } }],
    'gen_ai.client.inference.operation.output_tokens': [{ value: { count: 2, sum: 20 } }],
    'gen_ai.client.inference.duration': [{ value: { count: 2 } }, { attributes: { 'error.type': '400' } }],
    'gen_ai.client.inference.time_to_first_chunk': [{ value: { count: 1 } }],
    'gen_ai.execute_tool.duration': [{ value: { count: 1 }, attributes: { 'gen_ai.tool.name': 'echo' } }],
    'gen_ai.invoke_agent.duration': [{ value: { count: 1 } }, { attributes: { 'error.type': 'model_error' } }],
  });
  const [{ attributes, value }] = found['gen_ai.client.inference.duration'];
  expect(attributes).toEqual(chat);
  expect(value.sum * 1000).toBeCloseTo(ms(spans('chat')[0].duration) + ms(spans('chat')[1].duration));
  expect(spans('invoke_agent')[0].attributes['gen_ai.request.model']).toBe('m');
});

async function eventfulRun(options) {
  const calls = [{ call: 'echo', input: { a: 'PRIVATE input' } }, { call: 'fail' }];
  const nudge = stopCondition('nudge', ({ iterations }) => iterations === 1 && { nudge: 'PRIVATE nudge' });
  const halt = stopCondition('halt', ({ last }) => last?.calls.length === 1 && 'PRIVATE detail');
  const { loop, spans } = traced(
    [
      boom('PRIVATE overload', { status: 529 }),
      { stream: ['PRIVATE reply'], calls, usage, modelId: 'm' },
      boom('PRIVATE refusal'),
      boom('PRIVATE refusal'),
      { call: 'echo' },
    ],
    { stopWhen: [nudge, halt], system: 'PRIVATE system' },
    { agentName: 'a', providerName: 'openai', ...options },
  );
  await loop.run('PRIVATE question');
  await loop.run('PRIVATE second question');
  return spans;
}

test('by default no message, argument, result or error text is recorded', async () => {
  const spans = await eventfulRun({});
  const recorded = spans().map(({ name, attributes, events, status }) => ({ name, attributes, events, status }));
  expect(recorded).toHaveLength(8);
  expect(JSON.stringify(recorded)).not.toContain('PRIVATE');
  expect(spans('chat')[0].events).toMatchObject([{ name: 'loopwright.retry', attributes: { 'error.type': '529' } }]);
  expect(spans('execute_tool fail')[0]).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { 'error.type': 'tool_error' },
    events: [{ name: 'loopwright.retry' }],
  });
});

test('captureContent records them, under the names of the conventions', async () => {
  const spans = await eventfulRun({ captureContent: true });
  const [failed, stopped] = spans('invoke_agent');
  expect(JSON.parse(failed.attributes['gen_ai.input.messages'])).toEqual([
    { role: 'user', parts: [{ type: 'text', content: 'PRIVATE question' }] },
  ]);
  expect(failed.status).toEqual({ code: SpanStatusCode.ERROR, message: 'PRIVATE refusal' });
  expect(stopped.attributes['loopwright.run.detail']).toBe('PRIVATE detail');
  const [first, second] = spans('chat').map(({ attributes }) => attributes);
  expect(first['gen_ai.input.messages']).toBe(failed.attributes['gen_ai.input.messages']);
  expect(JSON.parse(second['gen_ai.input.messages'])).toMatchObject([
    { role: 'tool', parts: [{ type: 'tool_call_response', response: { a: 'PRIVATE input' } }] },
    { role: 'tool' },
    { role: 'user', parts: [{ type: 'text', content: expect.stringContaining('PRIVATE nudge') }] },
  ]);
  expect(failed.attributes['gen_ai.output.messages']).toBe(first['gen_ai.output.messages']);
  expect(JSON.parse(first['gen_ai.output.messages'])).toMatchObject([
    { role: 'assistant', parts: [{ content: 'PRIVATE reply' }, { type: 'tool_call', name: 'echo' }, { name: 'fail' }] },
  ]);
  expect(spans('execute_tool echo')[0].attributes).toMatchObject({
    'gen_ai.tool.call.arguments': '{"a":"PRIVATE input"}',
    'gen_ai.tool.call.result': '{"a":"PRIVATE input"}',
  });

  // The package keeps the names from before the conventions got a repository of their own.
  const published = [...Object.values(conventions), 'gen_ai.usage.cache_write.input_tokens', 'gen_ai.usage.cost'];
  for (const { attributes } of spans()) {
    const unknown = Object.keys(attributes).filter((key) => !key.startsWith('loopwright.') && !published.includes(key));
    expect(unknown).toEqual([]);
    expect(published).toContain(attributes['gen_ai.operation.name']);
  }
});

test("a run's input is its own message, and no earlier one, even after an empty reply or a compaction", async () => {
  const inputs = (spans) => spans('invoke_agent').map(({ attributes }) => attributes['gen_ai.input.messages'] ?? '');
  const plain = traced(['One', '', 'Two'], {}, { captureContent: true });
  for (const text of ['EARLIER', 'Later']) await plain.loop.run(text, { sessionId: 's' });
  expect(inputs(plain.spans)[1]).toContain('Later');
  expect(inputs(plain.spans)[1]).not.toContain('EARLIER');

  const overflow = boom('prompt is too long', { status: 400 });
  const cut = traced(['One', 'Two', overflow, 'EARLIER, in short', 'Three'], {}, { captureContent: true });
  for (const text of ['EARLIER', 'EARLIER', 'Later']) await cut.loop.run(text, { sessionId: 's' });
  expect(cut.spans('invoke_agent')[2].events).toMatchObject([{ name: 'loopwright.compact' }]);
  expect(inputs(cut.spans)[2]).not.toContain('EARLIER');
});

test('a hundred sessions at once keep their spans apart', async () => {
  let count = 0;
  const { loop, spans } = traced(({ messages }) => ({
    delayMs: count++ % 7,
    ...(messages.length === 1 ? { call: 'echo', id: 'same' } : { text: 'Done' }),
  }));
  await Promise.all(Array.from({ length: 100 }, () => loop.run('Go')));
  const runs = new Map(spans('invoke_agent').map((run) => [run.attributes['gen_ai.conversation.id'], idOf(run)]));
  const children = [...spans('chat'), ...spans('execute_tool')];
  expect([runs.size, children.length]).toEqual([100, 300]);
  for (const { parentSpanContext, attributes } of children) {
    expect(parentSpanContext.spanId).toBe(runs.get(attributes['gen_ai.conversation.id']));
  }
});

/** A desk that calls billing, which calls a ledger. Every model gives its call the same id. */
function nested(listening, ledgerCall = 'echo') {
  const step =
    (call, input) =>
    ({ messages }) =>
      messages.length === 1
        ? { call, input, id: 'same', usage, modelId: 'm', delayMs: 1 }
        : { text: 'Done', usage, modelId: 'm' };
  const { provider, points } = metered();
  const meter = provider.getMeter('m');
  const { tracer, spans } = traced([]);
  const ledger = new ExecutionLoop({ model: scriptedModel(step(ledgerCall, {})), tools });
  const above = (name, inner) =>
    new ExecutionLoop({ model: scriptedModel(step(name, { task: 'Go' })), tools: { [name]: inner.asTool() } });
  const billing = above('ledger', ledger);
  const loops = { ledger, billing, desk: above('billing', billing) };
  for (const name of listening) loops[name].on('*', otelListener({ tracer, meter, agentName: name }));
  const lineOf = (span) => {
    const parent = spans().find((other) => idOf(other) === span.parentSpanContext?.spanId);
    return parent ? [...lineOf(parent), span] : [span];
  };
  return { ...loops, spans, points, lineOf };
}

const CHAIN = [
  'invoke_agent desk',
  'execute_tool billing',
  'invoke_agent billing',
  'execute_tool ledger',
  'invoke_agent ledger',
];

test.for([['desk'], ['desk', 'ledger'], ['desk', 'billing', 'ledger']].map((names) => [names]))(
  "a subagent's run is under its call, and counts once, with listeners on %j",
  async ([listening]) => {
    const { desk, spans, points, lineOf } = nested(listening);
    const ids = ['a', 'b "quoted"'];
    const results = await Promise.all(ids.map((sessionId) => desk.run('Go', { sessionId })));

    const lines = spans('execute_tool echo').map(lineOf);
    expect(lines.map((line) => line.map(({ name }) => name))).toEqual(ids.map(() => [...CHAIN, 'execute_tool echo']));
    expect(lines.map(([root]) => root.attributes['gen_ai.conversation.id']).sort()).toEqual(ids);
    expect([spans('invoke_agent').length, spans('chat').length, spans('execute_tool').length]).toEqual([6, 12, 6]);
    const tokens = lines[0].flatMap(({ attributes }) => attributes['gen_ai.usage.input_tokens'] ?? []);
    expect([tokens, results[0].usage.inputTokens]).toEqual([[600, 400, 200], 600]);
    const counted = (await points())['gen_ai.client.inference.usage.input_tokens'];
    expect(counted.map(({ value }) => value)).toEqual([400, 400, 400]);
  },
);

test('a listener on a subagent alone traces it and what it calls', async () => {
  const { desk, spans, lineOf } = nested(['billing']);
  await desk.run('Go');
  expect(lineOf(spans('invoke_agent ledger')[0]).map(({ name }) => name)).toEqual(CHAIN.slice(2));
});

test('a subagent that is resumed after an approval is under its call again', async () => {
  const { desk, spans, lineOf } = nested(['desk', 'ledger'], 'ask');
  const { pending } = await desk.run('Go', { sessionId: 's' });
  await desk.resume('s', { approvals: { [pending[0].callId]: true } });
  expect(spans('invoke_agent ledger').map((span) => lineOf(span).map(({ name }) => name))).toEqual([CHAIN, CHAIN]);
  expect(spans('invoke_agent desk').map(({ attributes }) => attributes['gen_ai.usage.input_tokens'])).toEqual([
    300, 300,
  ]);
});

test('after a handoff, spans and metrics are those of the new agent and its model', async () => {
  const billing = new ExecutionLoop({
    name: 'billing',
    model: scriptedModel([{ call: 'echo', usage, modelId: 'small' }, boom('No', { status: 400 })]),
    tools,
  });
  const { provider, points } = metered();
  const { loop, spans } = traced(
    [{ calls: [{ call: 'transfer_to_billing' }, { call: 'echo' }], usage }],
    { name: 'desk', handoffs: { billing } },
    { agentName: 'desk', modelId: 'large', meter: provider.getMeter('m') },
  );
  await loop.run('Go');
  const agentOf = ({ attributes }) => attributes['gen_ai.agent.name'];
  expect(spans().map((span) => `${agentOf(span)}: ${span.name}`)).toEqual([
    'desk: chat large',
    'desk: execute_tool transfer_to_billing',
    'desk: execute_tool echo',
    'billing: chat small',
    'billing: execute_tool echo',
    'billing: chat',
    'desk: invoke_agent desk',
  ]);
  expect((await points())['gen_ai.client.inference.usage.input_tokens'].map(agentOf)).toEqual(['desk', 'billing']);
});

test('a later run of a session that was handed off has the name of the agent that has it', async () => {
  const billing = new ExecutionLoop({ name: 'billing', model: scriptedModel(['One', 'Two']) });
  const { loop, spans } = traced([{ call: 'transfer_to_billing' }], { handoffs: { billing } }, { agentName: 'desk' });
  for (const text of ['Go', 'More']) await loop.run(text, { sessionId: 's' });
  expect(spans('invoke_agent').map(({ name }) => name)).toEqual(['invoke_agent desk', 'invoke_agent billing']);
  expect(spans('chat').map(({ attributes }) => attributes['gen_ai.agent.name'])).toEqual([
    'desk',
    'billing',
    'billing',
  ]);
});

const brokenStore = {
  load: async () => [],
  append: () => Promise.reject(boom('full')),
  async *list() {},
  delete: never,
};
const throwing = stopCondition('broken', () => Promise.reject(boom('broken')));

test.for([
  ['max_iterations', [{ call: 'echo' }], { stopWhen: [maxIterations(1)] }, []],
  ['timeout', [{ call: 'hang' }], { stopWhen: [timeoutMs(500)] }, ['outcome_unknown']],
  ['timeout', [{ stream: ['a'], stall: true }], { stopWhen: [timeoutMs(500)] }, ['timeout']],
  ['model_error', [boom('a'), boom('b', { status: 500 })], {}, ['500', 'model_error']],
  ['refused', [{ text: 'No', finish: 'refusal' }], {}, ['refused']],
  ['approval', [{ calls: [{ call: 'ask' }, { call: 'made up' }] }], {}, ['tool_error']],
  ['store_error', [], { store: brokenStore }, ['store_error']],
  ['broken', [{ call: 'echo' }], { stopWhen: [throwing] }, []],
])('no span is left open after %s', async ([reason, script, options, errors]) => {
  const { loop, spans } = traced(script, options);
  await loop.run('Go');
  expect(spans('invoke_agent').map(({ attributes }) => attributes['loopwright.run.reason'])).toEqual([reason]);
  expect(spans().flatMap(({ attributes }) => attributes['error.type'] ?? [])).toEqual(errors);
});

test('a run that is aborted while it waits for its turn does not end the spans of the one before it', async () => {
  const { loop, spans } = traced([{ call: 'hang' }]);
  const first = new AbortController();
  const running = loop.run('One', { sessionId: 's', signal: first.signal });
  await new Promise((resolve) => loop.on('act', resolve));
  await loop.run('Two', { sessionId: 's', signal: AbortSignal.abort() });
  first.abort();
  await running;
  expect(spans().map(({ name }) => name)).toEqual(['chat', 'invoke_agent', 'execute_tool hang', 'invoke_agent']);
  expect(spans('execute_tool')[0].parentSpanContext.spanId).toBe(idOf(spans().at(-1)));
});

test('a resumed run gets a span of its own, and no token is counted twice', async () => {
  const { loop, spans } = traced([
    { call: 'ask', id: 'c', usage },
    { text: 'Done', usage },
  ]);
  await loop.resume((await loop.run('Go')).sessionId, { approvals: { c: true } });
  expect(spans('invoke_agent').map(({ attributes }) => attributes)).toMatchObject([
    { 'loopwright.run.resumed': false, 'gen_ai.usage.input_tokens': 100 },
    { 'loopwright.run.resumed': true, 'gen_ai.usage.input_tokens': 100 },
  ]);
});

test("the global provider is the default, and a finished run's spans are let go", async () => {
  setFlagsFromString('--expose-gc');
  const gc = runInNewContext('gc');
  const spans = [];
  const loop = new ExecutionLoop({ model: scriptedModel([{ call: 'echo' }, { call: 'ask' }]), tools });
  loop.on('*', otelListener());
  trace.setGlobalTracerProvider(
    new BasicTracerProvider({ spanProcessors: [{ onStart: (span) => spans.push(new WeakRef(span)), onEnd() {} }] }),
  );
  onTestFinished(() => trace.disable());
  const { sessionId } = await loop.run('Go');
  expect(spans).toHaveLength(4);
  await expect.poll(() => gc() ?? spans.filter((span) => span.deref()).length).toBe(0);
  expect(await loop.sessions.read(sessionId)).toBeDefined();
});

test('an unknown or wrong option is named', () => {
  expect(() => otelListener({ content: true })).toThrow(/otelListener: .*content/);
  expect(() => otelListener({ meter: {} })).toThrow('meter: expected a Meter');
  expect(() => otelListener({ tracer: {} })).toThrow('tracer: expected a Tracer');
});
