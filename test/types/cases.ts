// Compiled by types.test.ts, and never run.
import {
  allOf,
  anyOf,
  driveLoop,
  ExecutionLoop,
  type FailureReason,
  type Hooks,
  type Iteration,
  type Model,
  maxIterations,
  maxTokens,
  not,
  type PendingCall,
  RetryPolicy,
  type RunView,
  type StopReason,
  stopCondition,
  type ToolCall,
  tool,
  toolCalled,
} from 'loopwright';
import { loadLoopConfig } from 'loopwright/node';
import { crashTest, dryRun, type Journal, replay, scriptedModel } from 'loopwright/testing';
import { expectTypeOf } from 'vitest';
import * as z from 'zod';

declare const model: Model;
declare const journal: Journal;
type User = { userId: string };

const whoAmI = tool({ execute: (_, { context }: ToolCall<User>) => context.userId });
const refundSeen = stopCondition('refund_seen', (run) => run.last?.calls.some(({ name }) => name === 'refund'));
const banned = stopCondition('banned', (run: RunView<User>) => run.context.userId === 'x');

export function toolInput(): void {
  tool({
    input: z.object({ url: z.string(), pages: z.string().transform(Number), deep: z.boolean().default(false) }),
    needsApproval: (input) => input.pages > 1,
    execute: (input, call) => {
      expectTypeOf(input).toEqualTypeOf<{ url: string; pages: number; deep: boolean }>();
      expectTypeOf(call.context).toBeUnknown();
    },
  });
  tool({ input: { type: 'object' }, execute: (input) => expectTypeOf(input).toEqualTypeOf<Record<string, unknown>>() });
  // @ts-expect-error the schema and the function disagree
  tool({ input: z.object({ n: z.number() }), execute: (input: { n: string }) => input });
  // @ts-expect-error a misspelt option
  tool({ execute: () => 1, idempotant: true });
}

export async function context(): Promise<void> {
  const loop = new ExecutionLoop({ model, tools: { whoAmI, plain: tool({ execute: () => 1 }) } });
  await loop.run('Hi', { context: { userId: 'a' } });
  // @ts-expect-error the context is required
  await loop.run('Hi');
  // @ts-expect-error the context is required
  loop.start('Hi', { sessionId: 's' });
  // @ts-expect-error the context is required
  await loop.resume('s');
  // @ts-expect-error the context is of the wrong type
  await loop.run('Hi', { context: { userId: 1 } });
  // @ts-expect-error a condition asks for it too
  await new ExecutionLoop({ model, stopWhen: [banned, maxIterations(3)] }).run('Hi');
  // @ts-expect-error and so does an inner loop
  await new ExecutionLoop({ model, tools: { inner: loop.asTool() } }).run('Hi');
  await new ExecutionLoop({ model }).run('Hi');
}

export async function narrowing(): Promise<void> {
  const result = await new ExecutionLoop({ model }).run('Hi');
  expectTypeOf(result.status).toEqualTypeOf<'completed' | 'stopped' | 'paused' | 'failed'>();
  // @ts-expect-error only a failure has an error
  result.error;
  if (result.status === 'completed') expectTypeOf(result.output).toEqualTypeOf<string>();
  if (result.status === 'stopped') expectTypeOf(result.reason).toEqualTypeOf<StopReason>();
  if (result.status === 'failed') expectTypeOf(result.reason).toEqualTypeOf<FailureReason>();
  if (result.status === 'failed') expectTypeOf(result.error).toEqualTypeOf<Error>();
  if (result.reason === 'approval') expectTypeOf(result.pending).toEqualTypeOf<readonly PendingCall[]>();
  if (result.reason === 'rate_limited') expectTypeOf(result.resumeAt).toEqualTypeOf<number>();
}

export async function conditionNames(): Promise<void> {
  const counted = stopCondition('counted', {
    initial: () => 0,
    step: (count, iteration) => {
      expectTypeOf(iteration).toEqualTypeOf<Iteration>();
      return count + 1;
    },
    check: (count) => count > 3,
  });
  const stopWhen = [anyOf(refundSeen, counted), allOf(maxTokens(5), not(toolCalled('save')))];
  const result = await new ExecutionLoop({ model, stopWhen }).run('Hi');
  if (result.status !== 'stopped') return;
  expectTypeOf(result.reason).toEqualTypeOf<StopReason | 'refund_seen' | 'counted' | 'all_of'>();
  // @ts-expect-error no condition has this name
  if (result.reason === 'refund_sean') return;
  // @ts-expect-error a number is no verdict
  stopCondition('n', (run) => run.iterations);
}

export async function output(): Promise<void> {
  const loop = new ExecutionLoop({ model, output: z.object({ total: z.number() }), verify: ({ total }) => total > 0 });
  const result = await loop.run('Hi');
  if (result.status === 'completed') expectTypeOf(result.output).toEqualTypeOf<{ total: number }>();
  else expectTypeOf(result.output).toEqualTypeOf<string>();
  loop.on('end', (event) => expectTypeOf(event.result).toEqualTypeOf(result));
}

export async function events(): Promise<void> {
  const loop = new ExecutionLoop({ model });
  loop.on('observe', ({ status }) =>
    expectTypeOf(status).toEqualTypeOf<'ok' | 'error' | 'denied' | 'skipped' | 'unknown'>(),
  );
  loop.on('*', (event) => event.type === 'checkpoint' && expectTypeOf(event.length).toEqualTypeOf<number>());
  // @ts-expect-error no such event
  loop.on('observed', () => {});
  // @ts-expect-error a field of another event
  loop.on('act', (event) => event.output);
  for await (const event of loop.start('Hi'))
    if (event.type === 'delta') expectTypeOf(event.text).toEqualTypeOf<string>();
  const policy = new RetryPolicy();
  policy.on('retry', ({ delayMs }) => expectTypeOf(delayMs).toEqualTypeOf<number>());
  expectTypeOf(await policy.execute(async ({ attempt }) => attempt)).toEqualTypeOf<number>();
}

export async function configFile(): Promise<void> {
  const plain = await new ExecutionLoop({ model, ...loadLoopConfig('a.yaml') }).run('Hi');
  if (plain.status === 'stopped') expectTypeOf(plain.reason).toEqualTypeOf<StopReason>();
  const config = loadLoopConfig('a.yaml', { conditions: [refundSeen] });
  const loop = new ExecutionLoop({ model, tools: { whoAmI }, ...config });
  const result = await loop.run('Hi', { context: { userId: 'a' } });
  if (result.status === 'stopped') expectTypeOf(result.reason).toEqualTypeOf<StopReason | 'refund_seen'>();
}

export async function testingKit(): Promise<void> {
  expectTypeOf(scriptedModel([])).toExtend<Model>();
  const { stop } = await dryRun([refundSeen, maxTokens(1)], ['Hi']);
  expectTypeOf(stop?.reason).toEqualTypeOf<'refund_seen' | 'max_tokens' | undefined>();
  // @ts-expect-error the context is required
  await dryRun(banned, ['Hi']);
  await replay(journal, { tools: { whoAmI } }, { context: { userId: 'a' } });
  // @ts-expect-error the context is required
  await replay(journal, { tools: { whoAmI } });

  const agent = { model, tools: { whoAmI }, output: z.object({ total: z.number() }) };
  const scenario = { agent: () => agent, messages: ['Hi'], world: () => null };
  await crashTest(() => ({
    ...scenario,
    context: () => ({ userId: 'a' }),
    check: ({ results: [result] }) => result?.status === 'completed' && result.output.total,
  }));
  // @ts-expect-error the context is of the wrong type
  await crashTest(() => ({ ...scenario, context: () => ({ userId: 1 }) }));
}

const search = tool({ input: z.object({ query: z.string(), limit: z.number().default(5) }), execute: () => 'found' });
const pay = tool({
  input: z.object({ cents: z.number() }),
  execute: (_, call: ToolCall<{ db: Set<number> }>) => call.context.db,
});

export async function callsAreTyped(): Promise<void> {
  const shared: Hooks = {
    beforeModel: () => ({ tools: ['search'] }),
    beforeCall: (call) => call.name === 'x' && 'ask',
  };
  const loop = new ExecutionLoop({
    model,
    tools: { search, pay, whoAmI, inPlace: tool({ input: z.object({ n: z.number() }), execute: ({ n }) => n }) },
    hooks: [
      {
        beforeRun: (input) => input === '' && { stop: 'off_topic' },
        beforeCall: (call, run) => {
          expectTypeOf(call.name).toEqualTypeOf<'search' | 'pay' | 'whoAmI' | 'inPlace'>();
          expectTypeOf(run.context.userId).toBeString();
          if (call.name === 'search') expectTypeOf(call.input.limit).toEqualTypeOf<number | undefined>();
          return call.name === 'pay' && call.input.cents > 100 ? 'ask' : undefined;
        },
      },
    ],
    stopWhen: [refundSeen],
    verify: (answer) => answer !== '' || { stop: 'leak' },
  });
  loop.on('act', (event) => event.name === 'search' && expectTypeOf(event.input.query).toBeString());
  // @ts-expect-error: there is no such tool
  loop.on('act', (event) => event.name === 'serach');
  // @ts-expect-error: the context has every tool's part
  await loop.run('Go', { context: { userId: 'u' } });
  const result = await loop.run('Go', { context: { userId: 'u', db: new Set<number>() } });
  if (result.status === 'stopped')
    expectTypeOf(result.reason).toEqualTypeOf<StopReason | 'refund_seen' | 'off_topic' | 'leak'>();
  if (result.reason === 'approval' && result.pending[0]?.name === 'pay')
    expectTypeOf(result.pending[0].input.cents).toBeNumber();

  const annotated: ExecutionLoop<User & { db: Set<number> }> = loop;
  driveLoop(loop, { context: () => ({ userId: 'u', db: new Set<number>() }) });
  new ExecutionLoop({ model, tools: { search }, hooks: [shared] });
  const wide = await annotated.run('Go', { context: { userId: 'u', db: new Set() } });
  if (wide.reason === 'approval') expectTypeOf(wide.pending).toEqualTypeOf<readonly PendingCall[]>();
  if (wide.reason === 'rate_limited') expectTypeOf(wide.resumeAt).toBeNumber();
  // @ts-expect-error: a stopped run waits for nothing
  if (wide.status === 'stopped') wide.pending;
}

export async function oneTypeArgument(): Promise<void> {
  const loop = new ExecutionLoop<User>({
    model,
    system: (context) => `You help ${context.userId}`,
    tools: { whoAmI, inPlace: tool({ execute: (_, call) => call.context.userId }) },
    handoffs: { other: new ExecutionLoop({ model }) },
    stopWhen: [refundSeen, banned],
  });
  await loop.run('Go', { context: { userId: 'u' }, messages: [{ role: 'user', content: 'Hello' }] });
  // @ts-expect-error: a tool needs more than that context
  new ExecutionLoop<User>({ model, tools: { pay } });
  class Own extends ExecutionLoop<User> {}
  expectTypeOf(new Own({ model }).sessions.status).toBeFunction();
}

export async function otherAgentsCalls(): Promise<void> {
  const billing = new ExecutionLoop({ model, tools: { pay } });
  const desk = new ExecutionLoop({
    model,
    tools: { whoAmI },
    handoffs: { billing: { to: billing, description: 'Pays' }, later: () => billing },
    hooks: [{ beforeCall: (call) => call.name === 'transfer_to_billing' && 'ask' }],
  });
  desk.on('act', (event) => event.name === 'pay');
  // @ts-expect-error: the target needs its part of the context
  await desk.run('Go', { context: { userId: 'u' } });
  await desk.run('Go', { context: { userId: 'u', db: new Set<number>() } });
  new ExecutionLoop({ model, tools: { search, child: billing.asTool() } }).on('act', (event) => event.name === 'pay');
}
