import { MemoryCheckpointStore, maxIterations, summaryCompaction, windowCompaction, withFiles } from 'loopwright';
import { replay, scriptedModel } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { agent, endless, httpError, results, spyTool } from '../loop/support.js';

const S = { sessionId: 's' };
const overflow = httpError(400, { code: 'context_length_exceeded' });
const json = ({ messages }) => JSON.stringify(messages);
const stopWhen = [maxIterations(100)];
const reader = (chars) => ({ work: spyTool(({ n }) => `page ${n} ${'x'.repeat(chars)}`) });

/** Makes `steps` calls and then answers, in a window of `chars`. */
function working(steps, chars = Infinity, reply = {}) {
  const step = endless('work', reply);
  let left = steps;
  return (request) => (json(request).length > chars ? overflow : left-- > 0 ? step() : 'Done');
}

describe('an overflow', () => {
  test('cuts old results and images before any step or word', async () => {
    const image = { mediaType: 'image/png', data: 'A'.repeat(2000) };
    const tools = { work: spyTool(({ n }) => withFiles(`page ${n} ${'x'.repeat(2000)}`, [image])) };
    const { loop, model } = agent(working(14, 40_000), { tools, stopWhen });
    expect((await loop.run('Read', S)).output).toBe('Done');
    const kept = results(model.requests.at(-1));
    expect(kept).toHaveLength(14);
    expect(kept[0]).toEqual({
      ...kept[0],
      files: undefined,
      output: expect.stringMatching(/^page 0 .*truncated.*files left out/s),
    });
    expect(kept.at(-1).files).toHaveLength(1);
    await replay(await loop.sessions.read('s'), { tools, stopWhen });
  });

  test('from one new result cuts that result, and nothing else', async () => {
    const tools = { work: spyTool(({ n }) => 'x'.repeat(n === 3 ? 90_000 : 1000)) };
    const { loop, model } = agent(working(4, 20_000), { tools });
    expect((await loop.run('Read')).output).toBe('Done');
    const lengths = results(model.requests.at(-1)).map(({ output }) => output.length);
    expect(lengths.slice(0, 3)).toEqual([1000, 1000, 1000]);
  });

  test.for([undefined, windowCompaction(), summaryCompaction({ model: scriptedModel(() => 'So far') })])(
    'from a paste that can never fit costs nothing else, also after a restart (%#)',
    async (compaction) => {
      const options = { store: new MemoryCheckpointStore(), compaction };
      const say = (text) =>
        agent((request) => (json(request).length > 50_000 ? overflow : `Re ${text[0]}`), options).loop.run(text, S);
      let before = null;
      for (const text of 'abcdef') before = await say(text);
      expect((await say('x'.repeat(60_000))).reason).toBe('context_overflow');
      const after = await say('Wrong paste');
      expect(after.messages.slice(0, 12)).toEqual(before.messages);
      expect(after.output).toBe('Re W');
    },
  );

  test('from a large paste that can fit makes room for it', async () => {
    const { loop } = agent((request) => (json(request).length > 50_000 ? overflow : 'y'.repeat(3000)));
    for (const text of 'abcdef') await loop.run(text, S);
    expect((await loop.run('x'.repeat(38_000), S)).status).toBe('completed');
  });
});

describe("a person's words", () => {
  test.for([undefined, windowCompaction({ keepIterations: 2 })])(
    'outlast the work that was done on them (%#)',
    async (compaction) => {
      const step = endless();
      const script = (request) => (request.messages.length > 26 ? overflow : step());
      const { loop, model } = agent(script, { tools: reader(0), compaction });
      for (const text of ['Index the atlas', 'continue', 'go on', 'continue']) await loop.run(text, S);
      await loop.run('A round', { ...S, unattended: true });
      expect(json(model.requests.at(-1))).toMatch(/- Index the atlas.*- continue.*- go on/);
    },
  );

  test('are the first and the latest, when there are too many', async () => {
    const { loop, model } = agent(() => 'ok', { compaction: windowCompaction({ keepIterations: 2 }) });
    await loop.run('Never write to the supplier', S);
    for (let n = 0; n < 300; n++) await loop.run(`message ${n} ${'z'.repeat(200)}`, S);
    const prompt = json(model.requests.at(-1));
    expect(prompt).toMatch(/Never write to the supplier.*message 280 /);
    expect(prompt.length).toBeLessThan(11_000);
    await loop.run('Afresh', { ...S, messages: [] });
    for (let n = 0; n < 9; n++) await loop.run('More', S);
    expect(json(model.requests.at(-1))).not.toContain('supplier');
  });
});

describe('a summary', () => {
  test('is asked for with the last request, and one message more', async () => {
    const work = working(6);
    const script = (request) => (request.forSummary ? 'So far' : work(request));
    const compaction = summaryCompaction({ keepIterations: 1, afterIterations: 2, instructions: 'Be brief' });
    const { loop, model } = agent(script, { tools: reader(9), system: () => 'You read.', compaction });
    await loop.run('Read');
    const asked = model.requests.flatMap((request, index) =>
      request.forSummary ? [[model.requests[index - 1], request]] : [],
    );
    expect(asked).toHaveLength(2);
    for (const [last, request] of asked) {
      expect(request).toMatchObject({ ...last, toolChoice: 'none', messages: [...last.messages, { role: 'user' }] });
      expect(request.messages.at(-1).content[0].text).toContain('Be brief');
    }
  });

  const BAD = {
    blank: ' ',
    'cut off': { text: 'We had', finish: 'length' },
    'a call': { call: 'work' },
    overflowing: overflow,
  };

  test.for(Object.keys(BAD))('that is %s replaces nothing, and is not asked for at each step', async (kind) => {
    const writer = scriptedModel(() => BAD[kind]);
    const options = {
      tools: reader(9),
      stopWhen,
      compaction: summaryCompaction({ keepIterations: 1, afterIterations: 2, model: writer }),
    };
    const { loop } = agent(working(40), options);
    const result = await loop.run('Read', S);
    expect([result.output, results(result).length, options.tools.work.inputs.length]).toEqual(['Done', 40, 40]);
    expect(writer.requests.length).toBeLessThan(10);
    await replay(await loop.sessions.read('s'), options);
  });

  test.for(Object.keys(BAD))('that is %s does not trap a session that has to be cut', async (kind) => {
    const options = {
      tools: reader(2000),
      stopWhen,
      compaction: summaryCompaction({ model: scriptedModel(() => BAD[kind]) }),
    };
    const { loop, model } = agent(working(30, 20_000), options);
    expect((await loop.run('Read', S)).output).toBe('Done');
    expect(json(model.requests.at(-1))).not.toMatch(/We had|summary/);
    await replay(await loop.sessions.read('s'), options);
  });

  test('that frees little is not repeated until the prompt has grown', async () => {
    const writer = scriptedModel(() => 'So far');
    const step = endless();
    const script = (request) => ({
      ...step(),
      usage: { inputTokens: 9000 + 500 * results(request).length, outputTokens: 1 },
    });
    const compaction = summaryCompaction({ afterTokens: 8000, model: writer });
    await agent(script, { tools: reader(9), compaction, stopWhen: [maxIterations(30)] }).loop.run('Read');
    expect(writer.requests).toHaveLength(3);
  });
});

test('new images that are refused twice in a row are kept, and the old ones go', async () => {
  const refusal = Object.assign(new Error('image dimensions exceed max allowed size for many-image requests'), {
    status: 400,
  });
  const tools = { work: spyTool(({ n }) => withFiles('Shot', [{ mediaType: 'image/png', data: `AAA${n % 10}` }])) };
  const work = working(9);
  const script = (request) =>
    json(request).match(/image\/png/g)?.length > 4 && json(request).includes('AAA0') ? refusal : work(request);
  const { loop, model } = agent(script, { tools, stopWhen });
  const result = await loop.run('Test the site', S);
  expect([model.requests.length, results(result).filter(({ files }) => files).length]).toEqual([12, 4]);
  await replay(await loop.sessions.read('s'), { tools, stopWhen });
});

describe('a file that is too large', () => {
  const pdf = { type: 'file', mediaType: 'application/pdf', data: 'A'.repeat(400_000) };
  const script = (request) => {
    if (json(request).length > 300_000) return overflow;
    return request.messages.at(-1).content?.[0].text === 'Fetch' ? { call: 'fetch' } : 'y'.repeat(5000);
  };

  test.for([['Fetch'], [[pdf]]])('costs nothing of the history (%#)', async ([input]) => {
    const { loop } = agent(script, { tools: { fetch: spyTool(() => withFiles('A report', [pdf])) } });
    for (let n = 0; n < 20; n++) await loop.run(`Message ${n}`, S);
    const { messages } = await loop.sessions.read('s');
    await loop.run(input, S);
    const after = await loop.run('And now?', S);
    expect([after.status, after.messages.slice(0, 40)]).toEqual(['completed', messages]);
  });
});

test('a cut that a huge paste set off by its tokens is undone too', async () => {
  const compaction = windowCompaction({ afterTokens: 5000 });
  const { loop } = agent((request) => (json(request).length > 50_000 ? overflow : 'ok'), { compaction });
  for (const text of 'abcdef') await loop.run(text, S);
  await loop.run('x'.repeat(60_000), S);
  expect((await loop.run('Sorry', S)).messages).toHaveLength(15);
});

test('a summary that is refused for its files is asked for again without them', async () => {
  const work = working(4);
  const script = (request) =>
    request.forSummary ? httpError(400) : request.tools.length > 0 ? work(request) : 'So far';
  const compaction = summaryCompaction({ keepIterations: 1, afterIterations: 2 });
  expect(json(await agent(script, { tools: reader(9), compaction }).loop.run('Read'))).toContain('So far');
});
