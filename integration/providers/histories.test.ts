// A real loop writes a session with one family's replies, and at times another's. Each of its requests then goes to all.
import fc from 'fast-check';
import { ExecutionLoop, maxIterations, tool, windowCompaction, withFiles } from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { text, wire } from '../../test/support/wire.js';
import { brokenRules, FAMILIES } from './families.js';

const NAMES = Object.keys(FAMILIES);
const PNG = { type: 'file', mediaType: 'image/png', data: 'AA==' };
const PDF = { type: 'file', mediaType: 'application/pdf', data: btoa('%PDF-1.4') };

const input = z.object({ n: z.int(), at: z.tuple([z.int(), z.int()]).optional() });
const TOOLS = Object.entries({
  look: () => 'a result',
  'fs.read': () => withFiles('a result', [PDF]),
  '3d-view': () => withFiles('a result', [PNG]),
  [`long_${'name'.repeat(20)}`]: () => Promise.reject(new Error('a result')),
});
const tools = Object.fromEntries(TOOLS.map(([name, execute]) => [name, tool({ input, execute })]));

const ID_FORMS = [
  (n) => `toolu_01AbCdEfGh${n}x`,
  (n) => `a.b|c${n}x`,
  (n) => `chatcmpl-tool-${'f'.repeat(60)}${n}x`,
  () => 'call_0',
];

const step = fc.record({
  byOther: fc.constantFrom(false, false, false, true),
  thinks: fc.boolean(),
  words: fc.constantFrom(undefined, 'Some words', ' '),
  draws: fc.boolean(),
  search: fc.constantFrom(undefined, 'waiting', 'answered'),
  calls: fc.array(fc.record({ tool: fc.nat(TOOLS.length - 1), id: fc.nat(ID_FORMS.length - 1) }), { maxLength: 2 }),
});
const session = fc.record({
  other: fc.constantFrom(...NAMES),
  steps: fc.array(step, { minLength: 6, maxLength: 6 }),
  messages: fc.array(fc.constantFrom([text('Go')], [text('See'), PNG], [PDF]), { minLength: 2, maxLength: 3 }),
  limit: fc.integer({ min: 1, max: 3 }),
  wrapUp: fc.boolean(),
  compacts: fc.boolean(),
});

function connect(name, answer) {
  const { create, providerTools } = FAMILIES[name];
  const { sent, options } = wire(answer);
  return { sent, model: aiSdkModel(create(options), { stream: false, providerTools, onWarning() {} }) };
}

/** The requests of a session. Each thought is signed with the position of its family, so that it can be traced. */
async function requestsOf(writer, { other, steps, messages, limit, wrapUp, compacts }) {
  const requests = [];
  const model = (request, call) => {
    const n = requests.push({ ...request, messages: [...request.messages] });
    const { byOther, thinks, calls, ...rest } = steps[n % steps.length];
    const name = byOther ? other : writer;
    const thought = thinks ? `thought-${NAMES.indexOf(name)}-` : undefined;
    const made = calls.map(({ tool, id }, at) => ({ id: ID_FORMS[id](`${n}_${at}`), name: TOOLS[tool][0] }));
    const words = made[0] || rest.words?.trim() ? rest.words : 'Done';
    return connect(name, (body) => FAMILIES[name].write({ ...rest, n, words, thought, calls: made }, body)).model(
      request,
      call,
    );
  };
  const compaction = compacts ? windowCompaction({ afterIterations: 2, keepIterations: 1 }) : undefined;
  const loop = new ExecutionLoop({ model, tools, wrapUp, compaction, stopWhen: [maxIterations(limit)] });
  for (const content of messages) {
    expect((await loop.run(content, { sessionId: 's' })).error).toBeUndefined();
  }
  return requests;
}

test.for(NAMES)('a history written by %s is legal for every provider', async (writer) => {
  const property = fc.asyncProperty(session, async (plan) => {
    const requests = await requestsOf(writer, plan);
    for (const [position, reader] of NAMES.entries()) {
      const family = FAMILIES[reader];
      const answer = () => family.write({ n: 0, words: 'Done', calls: [] }, { messages: [] });
      const { model, sent } = connect(reader, answer);
      for (const request of requests) {
        await model(request, {});
        const body = sent.at(-1);
        expect(brokenRules(family, body), reader).toEqual([]);

        const [ours, theirs] = [request.messages, body].map((each) => JSON.stringify(each));
        expect(theirs.split('a result').length, `${reader} gets every result`).toBe(ours.split('a result').length);
        const foreign = [...theirs.matchAll(/thought-(\d+)-/g)].filter(([, author]) => Number(author) !== position);
        if (!family.readsAnyReasoning) expect(foreign, `${reader} gets no other model’s reasoning`).toEqual([]);
      }
      const fresh = connect(reader, answer);
      await fresh.model(requests.at(-1), {});
      expect(fresh.sent[0], `${reader} is sent the same after a restart`).toEqual(sent.at(-1));
    }
  });
  await fc.assert(property, { seed: NAMES.indexOf(writer), numRuns: writer === 'Anthropic' ? 60 : 12 });
});

test.for(NAMES.filter((name) => !/OpenAI Chat|on OpenRouter/.test(name)))(
  '%s gets its own reasoning back',
  async (name) => {
    const { write } = FAMILIES[name];
    const replies = [
      { thought: 'my-thought', calls: [{ id: 'abcdefghi', name: 'look' }] },
      { words: 'Done', calls: [] },
    ];
    const { model, sent } = connect(name, (body, n) => write({ n, ...replies[n] }, body));
    await new ExecutionLoop({ model, tools }).run('Go');
    expect(JSON.stringify(sent[1])).toContain('my-thought');
  },
);
