import { describeError, ExecutionLoop, RetryPolicy, windowCompaction, withFiles } from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { agent, results, spyTool, userTexts } from './support.js';

const nested = (levels) => Array.from({ length: levels - 1 }).reduce((a) => ({ a }), {});
const doubling = (levels) => Array.from({ length: levels }).reduce((inner) => [inner, inner], 0);
const says = (role, text) => ({ role, content: [{ type: 'text', text }] });
const answering = () => new ExecutionLoop({ model: async () => ({ ...says('assistant', 'ok'), finish: 'stop' }) });
const MILLION = 'x'.repeat(1e6);

async function observed(execute) {
  const { loop } = agent([{ call: 'work' }, 'done'], { tools: { work: spyTool(execute) } });
  return results(await loop.run('go'))[0];
}

test.for([
  ['101 levels', () => nested(101), /deeper than 100 levels/],
  ['one value too many', () => Array(2e6).fill(0), /more than 2000000 values/],
  ['a large Buffer', () => Buffer.alloc(2e8), /more than 2000000 values/],
  ['a large typed array', () => ({ samples: new Float32Array(5e7) }), /more than 2000000 values/],
  ['one character too many', () => [...Array(100).fill(MILLION), 'x'], /more than 100000000 characters/],
  ['a shared string', () => Array(1e5).fill(MILLION), /more than 100000000 characters/],
  ['a shared key', () => Array(1e5).fill({ [MILLION]: 1 }), /more than 100000000 characters/],
  ['a Buffer as a file', () => withFiles('', [{ mediaType: 'image/png', data: Buffer.alloc(2e8) }]), /base64/],
])('a result is refused for %s', async ([, execute, why]) => {
  expect(await observed(execute)).toMatchObject({ status: 'error', output: expect.stringMatching(why) });
});

test('text and files far past their caps are cut, not refused', async () => {
  const data = 'A'.repeat(101e6);
  const { status, output } = await observed(() => withFiles(data, [{ mediaType: 'image/png', data }]));
  expect(status).toBe('ok');
  expect(output).toMatch(/truncated.*files left out/s);
});

test('a thrown value that expands is an error like any other', async () => {
  expect((await observed(() => Promise.reject({ tree: doubling(60) }))).status).toBe('error');
});

test.for(['Bearer ', 'token: 1', '/bot1:', 'sk-', 'password=', '?key=', 'Cookie: a='])(
  'an error of any length can be described: %s',
  (label) => {
    expect(describeError(new Error(label + 'a'.repeat(2e7)))).toMatch(/^.{0,12}\[redacted\]$/);
  },
);

test('a history with an input and a result at the deepest level can be passed back', async () => {
  const work = spyTool(() => nested(100));
  const first = await agent([{ call: 'work', input: nested(100) }, 'done'], { tools: { work } }).loop.run('go');
  expect(results(first)[0].status).toBe('ok');
  const second = await answering().run('again', { messages: first.messages });
  expect(second.messages.slice(0, 4)).toEqual(first.messages);
});

test.for([
  [{ role: 'user', content: [{ type: 'opaque', providerData: doubling(18) }] }, /messages: .* 2000000 values/],
  [says('user', MILLION), /messages: .* 100000000 characters/],
])('a history is measured as a whole: case %#', async ([message, why]) => {
  await expect(answering().run('go', { messages: Array(10_000).fill(message) })).rejects.toThrow(why);
});

test('a message or steering past the limit is refused', async () => {
  const text = 'x'.repeat(1e8 + 1);
  await expect(answering().run(text)).rejects.toThrow(/input: .*100000000/);
  await expect(answering().run([{ type: 'text', text }])).rejects.toThrow(/input: .*100000000/);
  await expect(answering().start('go').steer(text)).rejects.toThrow(/message: .*100000000/);
});

test.for([
  { type: 'text', text: MILLION },
  { type: 'reasoning', text: MILLION },
  { type: 'file', mediaType: 'image/png', data: MILLION },
])('a reply past the limit is malformed: $type', async (part) => {
  const model = async () => ({ content: Array(101).fill(part), finish: 'stop' });
  const result = await new ExecutionLoop({ model, retry: { model: new RetryPolicy({ maxRetries: 0 }) } }).run('go');
  expect(result).toMatchObject({ reason: 'model_error', error: { message: expect.stringMatching(/100000000 char/) } });
});

test('a history names the first of its calls that has no result', () => {
  const content = ['a', 'b', 'c'].map((id) => ({ type: 'tool-call', id, name: 'work', input: {} }));
  const result = { role: 'tool', callId: 'a', name: 'work', status: 'ok', output: 1 };
  expect(historyProblem([says('user', 'go'), { role: 'assistant', content }, result])).toBe('call "b" has no result');
});

test('a flood of steering keeps its order through compaction', async () => {
  const texts = Array.from({ length: 20_000 }, (_, n) => `note ${n}`);
  let n = 0;
  const model = async () => {
    if (n === 0) for (const text of texts) void run.steer(text);
    if (++n > 4) return { ...says('assistant', 'ok'), finish: 'stop' };
    return { content: [{ type: 'tool-call', name: 'work', input: { n } }], finish: 'tool-calls' };
  };
  const compaction = windowCompaction({ keepIterations: 1 });
  const run = new ExecutionLoop({ model, tools: { work: spyTool() }, compaction }).start('go');
  expect(userTexts(await run.result).slice(1, -1)).toEqual(texts);
});
