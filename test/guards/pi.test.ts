import { Agent } from '@earendil-works/pi-agent-core';
import { maxCost, maxIterations, stopCondition, stuck, timeoutMs } from 'loopwright';
import { piGuard } from 'loopwright/pi';
import { expect, onTestFinished, test, vi } from 'vitest';
import { searchTool } from './hosts.ts';
import { piModel, piStream } from './models/pi.ts';
import { searching } from './searching.ts';

const found = async () => 'found';
const agentOf = (streamFn, tool = searchTool.pi(found), more?) =>
  new Agent({ initialState: { model: piModel, tools: [tool] }, streamFn, ...more });
const message = (content) => ({ role: 'user', content, timestamp: 0 });

test("pi's own costs count, with what a tool spent, and a blocked call has its result", async () => {
  const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, cost: { total: 0.5 } };
  const agent = agentOf(piStream(searching(), 0.25), searchTool.pi(found, { usage }));
  const guard = piGuard(agent, maxCost(1));
  await agent.prompt('Task');
  expect(guard.stop.detail).toBe('Spent $1 of $1');
  expect(agent.state.messages.at(-1)).toMatchObject({ role: 'toolResult', toolCallId: 'Task-1', isError: true });
  expect(agent.state.errorMessage).toBeUndefined();
});

test('the deadline interrupts a tool, and a run that ends in time leaves no timer', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const hang = (_input, signal) =>
    new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  const agent = agentOf(piStream(searching(1)), searchTool.pi(hang));
  const guard = piGuard(agent, timeoutMs(1000));
  await Promise.all([agent.prompt('Task'), vi.advanceTimersByTimeAsync(1000)]);
  expect([guard.stop.reason, agent.state.messages.at(-1).stopReason]).toEqual(['timeout', 'aborted']);
  await agent.prompt('Task');
  expect([guard.stop, vi.getTimerCount()]).toEqual([undefined, 0]);
});

test("the agent's own hooks still run and decide", async () => {
  const hooks = {
    prepareRequest: vi.fn(),
    beforeToolCall: vi.fn(async () => undefined),
    afterToolCall: vi.fn(async () => undefined),
    finishTurn: vi.fn(({ newMessages }) => (newMessages.length > 4 ? { action: 'end' } : undefined)),
  };
  const agent = agentOf(piStream(searching()), undefined, hooks);
  const guard = piGuard(agent, maxIterations(2));
  await agent.prompt('Task');
  expect([guard.stop, ...Object.values(hooks).map((hook) => hook.mock.calls.length)]).toEqual([undefined, 2, 2, 2, 2]);
});

test('a tool that ends the run at the limit is no stop', async () => {
  const agent = agentOf(piStream(searching()), searchTool.pi(found, { terminate: true }));
  const guard = piGuard(agent, maxIterations(1));
  await agent.prompt('Task');
  expect([guard.stop, agent.state.messages.at(-1).role]).toEqual([undefined, 'toolResult']);
});

test.each(['message_end', 'turn_end'])('follow-ups queued at each %s are part of the run', async (moment) => {
  const script = searching(0);
  const agent = agentOf(piStream(script));
  agent.subscribe(
    (event) => void (event.type === moment && event.message.role === 'assistant' && agent.followUp(message('More'))),
  );
  const guard = piGuard(agent, maxIterations(3));
  await agent.prompt('Task');
  expect([guard.stop.reason, script.prompts.length]).toEqual(['max_iterations', 3]);
});

test("steering is the user's word, and a nudge is not", async () => {
  const seen = [];
  const watch = stopCondition('watch', {
    initial: () => 0,
    step: (_, { afterUser }) => seen.push(afterUser),
    check: () => ({ nudge: 'Hurry' }),
  });
  const agent = agentOf(
    piStream(searching(4)),
    searchTool.pi(async ({ n }) => (n === 1 && agent.steer(message('Left'))) || 'found'),
  );
  piGuard(agent, watch);
  await agent.prompt('Task');
  expect(seen).toEqual([true, false, true, false]);
});

test('anything but an agent is refused', () => {
  expect(() => piGuard([stuck()], {})).toThrow('expected an Agent');
});
