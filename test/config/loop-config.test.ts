import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ExecutionLoop, errorThreshold, maxCost, maxIterations, RetryPolicy, stopCondition, tool } from 'loopwright';
import { loadLoopConfig } from 'loopwright/node';
import { scriptedModel } from 'loopwright/testing';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { tempDir } from '../support/temp-dir.js';

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

const sample = (name) => readFileSync(new URL(name, import.meta.url), 'utf8');

function saved(content, name = 'loop.yaml') {
  const file = join(tempDir(), name);
  writeFileSync(file, content);
  return file;
}

const withSettings = (settings) => saved(`agent:\n  execution_loop: { ${settings} }\n`);
const tools = { step: tool({ execute: (input) => input }) };
const endless = () => scriptedModel(({ messages }) => ({ call: 'step', input: { n: messages.length } }));
const runWith = (config, model = endless()) => new ExecutionLoop({ model, tools, ...config }).run('Go');

test('a condition that the file names does not replace one that always holds', () => {
  const [always, offered] = [maxCost(1), maxCost(50)];
  const config = loadLoopConfig(withSettings('stop_conditions: [max_cost]'), {
    stopWhen: [always],
    conditions: [offered],
  });
  expect(config.overrides.stopWhen).toEqual([always, offered]);
});

test("the host's own conditions and policies are merged with the file's", async () => {
  const model = new RetryPolicy({ maxRetries: 9 });
  const own = { stopWhen: [maxCost(1), maxIterations(2)], retry: { model } };
  const config = loadLoopConfig(withSettings('max_iterations: 3, on_error: { max_retries: 1 }'), own);
  expect(config.overrides.retry.model).toBe(model);
  expect(config.overrides.retry.tools).toBeInstanceOf(RetryPolicy);
  const costing = (costUsd) =>
    scriptedModel(({ messages }) => ({ call: 'step', input: { n: messages.length }, usage: { costUsd } }));
  expect(await runWith(config, costing(50))).toMatchObject({ reason: 'max_cost' });
  expect(await runWith(config, costing(0))).toMatchObject({ reason: 'max_iterations', iterations: 3 });
  expect(loadLoopConfig(withSettings(''), own)).toEqual({ overrides: own });
  expect(() => loadLoopConfig(withSettings(''), { retry: model })).toThrow('retry: expected { model, tools }');
});

test("a spread leaves the host's budget and model policy in place, in either order", async () => {
  const config = loadLoopConfig(withSettings('max_iterations: 3, on_error: { max_retries: 1 }'));
  const own = { stopWhen: [maxCost(2), maxIterations(1)], retry: { model: new RetryPolicy({ maxRetries: 0 }) } };
  const costing = (costUsd) =>
    scriptedModel(({ messages }) => ({ call: 'step', input: { n: messages.length }, usage: { costUsd } }));
  for (const options of [
    { ...own, ...config },
    { ...config, ...own },
  ]) {
    expect(await runWith(options, costing(1))).toMatchObject({ reason: 'max_cost', iterations: 2 });
    expect(await runWith(options, costing(0))).toMatchObject({ reason: 'max_iterations', iterations: 3 });
    expect(await runWith(options, scriptedModel([new Error('Down'), 'Up']))).toMatchObject({ reason: 'model_error' });
  }
});

test('max_retries does not repeat a tool whose error leaves open what it did', async () => {
  const execute = vi.fn(() => undefined.id);
  const config = {
    ...loadLoopConfig(withSettings('on_error: { max_retries: 2 }')),
    tools: { step: tool({ execute }) },
  };
  await runWith(config, scriptedModel([{ call: 'step' }, 'Done']));
  expect(execute).toHaveBeenCalledOnce();
});

describe.each(['loop.yaml', 'loop.json'])('%s', (name) => {
  test('limits the iterations, and keeps a journal for each run beside the file', async () => {
    const file = saved(sample(name), name);
    const results = [await runWith(loadLoopConfig(file)), await runWith(loadLoopConfig(pathToFileURL(file)))];
    expect(results).toMatchObject(Array(2).fill({ reason: 'max_iterations', iterations: 10 }));
    expect(readdirSync(join(file, '../loops/loop_checkpoint'))).toHaveLength(2);
    const restarted = new ExecutionLoop({ model: scriptedModel([]), ...loadLoopConfig(file) });
    expect(await restarted.resume(results[0].sessionId)).toEqual(results[0]);
  });

  test('reads the timeout in seconds', async () => {
    vi.useFakeTimers();
    const config = { ...loadLoopConfig(saved(sample(name), name)), store: undefined };
    const result = runWith(config, scriptedModel([{ stall: true }]));
    await vi.runAllTimersAsync();
    expect(await result).toMatchObject({ reason: 'timeout', detail: 'Reached 300000 ms of working time' });
  });

  test('retries a tool that was turned away twice, then adds the fallback and goes on', async () => {
    vi.useFakeTimers();
    const execute = vi.fn().mockRejectedValue(Object.assign(new Error('busy'), { status: 503 }));
    const config = {
      ...loadLoopConfig(saved(sample(name), name)),
      store: undefined,
      tools: { step: tool({ execute }) },
    };
    const result = runWith(config, scriptedModel([{ call: 'step' }, 'Done']));
    await vi.runAllTimersAsync();
    expect((await result).messages[2].output).toBe('step failed: busy\n记录错误，继续下一步');
    expect((await result).status).toBe('completed');
    expect(execute).toHaveBeenCalledTimes(3);
  });

  test.each([
    ['a byte order mark', (text) => `\ufeff${text}`],
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['CR', (text) => text.replaceAll('\n', '\r')],
    ['empty lines', (text) => text.replaceAll('\n', '\n\n')],
  ])('is the same with %s', (_, change) => {
    expect(loadLoopConfig(saved(change(sample(name)), name))).toMatchObject({
      toolErrorHint: '记录错误，继续下一步',
      overrides: { stopWhen: [{ name: 'max_iterations' }, { deadlineMs: 300_000 }] },
    });
  });
});

describe('limits', () => {
  test('a file that sets nothing overrides nothing', () => {
    expect(loadLoopConfig(withSettings(''))).toStrictEqual({});
  });

  test('leaving a limit out of the list does not lift it', async () => {
    const listed = 'stop_conditions: [agent_declares_done]';
    expect(await runWith(loadLoopConfig(withSettings(listed)))).toMatchObject({ iterations: 10 });
    expect(await runWith(loadLoopConfig(withSettings(`${listed}, max_iterations: 3`)))).toMatchObject({
      iterations: 3,
    });
    const repeating = scriptedModel(() => ({ call: 'step' }));
    const config = loadLoopConfig(withSettings(`${listed}, max_iterations: 50`));
    expect(await runWith(config, repeating)).toMatchObject({ reason: 'stuck' });
  });

  test('zero is literal', async () => {
    expect(await runWith(loadLoopConfig(withSettings('max_iterations: 0')))).toMatchObject({ iterations: 0 });
    expect(await runWith(loadLoopConfig(withSettings('timeout: 0')))).toMatchObject({ reason: 'timeout' });
  });

  test.each(['.inf', 'Infinity', '"Infinity"'])('%s lifts a limit, and a host condition can be named', async (word) => {
    const conditions = [stopCondition('enough', (run) => run.iterations >= 25), maxCost(0)];
    const config = loadLoopConfig(withSettings(`max_iterations: ${word}, stop_conditions: [enough]`), { conditions });
    expect(await runWith(config)).toMatchObject({ reason: 'enough', iterations: 25 });
  });

  test("the host's condition replaces the default of its name", async () => {
    const file = withSettings('stop_conditions: [error_threshold]');
    const config = loadLoopConfig(file, { conditions: [errorThreshold(1)] });
    expect(await runWith(config, scriptedModel([{ call: 'missing' }]))).toMatchObject({ reason: 'error_threshold' });
  });
});

describe('the journals', () => {
  test('cache_intermediate: false keeps none', () => {
    expect(loadLoopConfig(withSettings('cache_intermediate: false, checkpoint_path: a.json'))).toStrictEqual({});
  });

  test.each([
    ['runs', 'runs'],
    ['.loops', '.loops'],
    ['v1.2/', 'v1.2'],
    ['a.b/c.d.json', 'a.b/c.d'],
    ['.\\loops\\run.json', 'loops/run'],
    ['~/run.json', 'home/run'],
  ])('checkpoint_path %s is the folder %s', async (path, folder) => {
    const file = withSettings(`checkpoint_path: '${path}'`);
    vi.stubEnv('HOME', join(file, '../home'));
    const config = loadLoopConfig(file);
    expect(existsSync(join(file, '..', folder))).toBe(false);
    await runWith(config, scriptedModel(['Done']));
    expect(readdirSync(join(file, '..', folder))).toHaveLength(1);
  });
});

describe('a mistake names the file and its cause', () => {
  const refuses = (file, message) => {
    expect(() => loadLoopConfig(file)).toThrow(message);
    expect(() => loadLoopConfig(file)).toThrow(
      expect.objectContaining({ code: 'invalid_option', message: expect.stringContaining(file) }),
    );
  };

  test.each([
    ['max_iteration: 3', 'agent.execution_loop: unknown key max_iteration (the keys here are max_iterations, '],
    ['on_error: { retries: 1 }', 'on_error: unknown key retries'],
    ['__proto__: 1', 'unknown key __proto__'],
    [
      'max_iterations: "10"',
      'max_iterations: expected a whole number without quotes, 0 or more, or Infinity, got "10"',
    ],
    ['max_iterations: .nan', 'max_iterations: expected a whole number without quotes, 0 or more, or Infinity, got NaN'],
    ['max_iterations: -1', 'max_iterations: expected'],
    ['max_iterations: 1.5', 'max_iterations: expected'],
    ['max_iterations: ', 'got nothing'],
    ['timeout: { login: hunter2 }', 'got a section'],
    ['timeout: 5m', 'timeout: expected a number of seconds'],
    ['stop_conditions: [timeout, max_cost]', 'stop_conditions.1: expected one of agent_declares_done'],
    ['stop_conditions: timeout', 'stop_conditions: expected a list'],
    ['on_error: { max_retries: two }', 'on_error.max_retries: expected'],
    ['on_error: { fallback: " " }', 'on_error.fallback: expected text'],
    ['cache_intermediate: no', 'cache_intermediate: expected true or false'],
    ['cache_intermediate: true', 'cache_intermediate: true needs a checkpoint_path'],
    ['timeout: 1, timeout: 2', 'must be unique at line 2'],
    ['timeout: !ENV TIMEOUT', 'Unresolved tag'],
  ])('%s', (settings, message) => refuses(withSettings(settings), message));

  test.each([
    ['an empty file', '', 'expected a section with the keys agent'],
    ['a key indented too little', 'agent:\n  execution_loop: {}\n  timeout: 1\n', 'agent: unknown key timeout'],
    ['tabs', 'agent:\n\texecution_loop: {}\n', 'line 2'],
    ['a fence', `\`\`\`yaml\n${sample('loop.yaml')}\`\`\`\n`, 'a Markdown fence'],
    ['a comment in JSON', `// Limits\n${sample('loop.json')}`, 'only # begins one'],
    ['a no-break space', sample('loop.yaml').replace(': 10', ':\u00a010'), 'no-break'],
    ['a full-width colon', sample('loop.yaml').replace(': 10', '：10'), 'full-width colon'],
    ['two documents', 'agent: {}\n---\nagent: {}\n', 'multiple documents'],
    ['another encoding', Buffer.from('# caf\xe9\n', 'latin1'), 'utf-8'],
    ['a huge file', '#'.repeat(200_000), 'the limit is'],
  ])('%s', (_, content, message) => refuses(saved(content), message));

  test('a missing file', () => refuses(join(tempDir(), 'none.yaml'), 'ENOENT'));

  test('bad arguments', () => {
    expect(() => loadLoopConfig(undefined)).toThrow('path');
    expect(() => loadLoopConfig('a.yaml', { conditions: [() => true] })).toThrow('conditions.0');
  });
});

test('the built package loads the parser only when a file is read', () => {
  const program = `
    import { createRequire } from 'node:module';
    import { loadLoopConfig } from 'loopwright/node';
    const loaded = () => Object.keys(createRequire(import.meta.url).cache).some((path) => /node_modules.yaml/.test(path));
    const before = loaded();
    loadLoopConfig('test/config/loop.yaml');
    console.log(before, loaded());`;
  expect(`${execFileSync(process.execPath, ['--input-type=module', '-e', program], { env: {} })}`).toBe('false true\n');
});
