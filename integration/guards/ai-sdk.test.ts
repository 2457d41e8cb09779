import { generateText, isStepCount } from 'ai';
import { errorThreshold, maxCost, maxIterations, stopCondition, stuck, timeoutMs } from 'loopwright';
import { aiSdkGuard } from 'loopwright/ai-sdk';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { testGuardIn } from '../../test/guards/every-host.ts';
import { searching } from '../../test/guards/searching.ts';
import { hosts, searchTool } from './support/hosts.ts';
import { sdkModel } from './support/sdk-model.ts';

describe.each(Object.entries(hosts))('%s', testGuardIn);

const generate = ({ stopWhen, prepareStep }, more?) =>
  generateText({
    model: sdkModel(searching(30)),
    tools: { search: searchTool(async () => 'found') },
    prompt: 'Task',
    stopWhen,
    prepareStep,
    ...more,
  });

test("like any stopWhen, it replaces the SDK's limit on steps, and adds none of its own", async () => {
  const guard = aiSdkGuard(stuck());
  expect((await generate(guard)).steps).toHaveLength(31);
  expect(guard.stop).toBeUndefined();
});

test('`stop` is that of the latest run', async () => {
  const guard = aiSdkGuard(maxIterations(2));
  await generate(guard);
  expect(guard.stop.reason).toBe('max_iterations');
  await generate(guard, { model: sdkModel(searching(0)) });
  expect(guard.stop).toBeUndefined();
});

test('either half alone still stops a run', async () => {
  const guard = aiSdkGuard(maxIterations(2));
  expect((await generate(guard, { prepareStep: undefined })).steps).toHaveLength(2);
  await expect(generate(guard, { stopWhen: isStepCount(99) })).rejects.toMatchObject({ code: 'stopped' });
});

test("a gateway's own cost is counted without prices", async () => {
  const guard = aiSdkGuard(maxCost(1));
  expect((await generate(guard, { model: sdkModel(searching(), { cost: 0.5 }) })).steps).toHaveLength(2);
  expect(guard.stop.detail).toBe('Spent $1 of $1');
});

test('a call that a policy denies has failed', async () => {
  const guard = aiSdkGuard(errorThreshold(2));
  expect((await generate(guard, { toolApproval: { search: 'denied' } })).steps).toHaveLength(2);
});

test('without prepareStep, the first step counts as working time', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const script = searching();
  const model = sdkModel((said) => vi.advanceTimersByTime(2000) && script(said));
  expect((await generate(aiSdkGuard(timeoutMs(1000)), { model, prepareStep: undefined })).steps).toHaveLength(1);
});

test("a nudge is not doubled when the user's prepareStep copies the messages", async () => {
  const guard = aiSdkGuard(stopCondition('tip', ({ iterations }) => iterations === 1 && { nudge: 'Tip' }));
  const prepareStep = async (step) => ({
    messages: structuredClone(((await guard.prepareStep(step)) ?? step).messages),
  });
  const script = searching(4);
  await generate(guard, { model: sdkModel(script), prepareStep });
  expect(script.prompts.at(-1).said).toEqual(['Task', 'Tip']);
});
