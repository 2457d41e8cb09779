import { MemoryCheckpointStore, maxIterations, recall, windowCompaction, withFiles } from 'loopwright';
import { expect, test } from 'vitest';
import { agent, results, spyTool } from '../loop/support.js';
import { keysOf } from '../night/support.js';

const S = { sessionId: 's' };
const compaction = windowCompaction({ keepIterations: 1 });
const search = (query) => ({ call: 'recall', input: { query } });
const lastOutput = (request) => results(request).at(-1).output;
const readFirst = (request) => {
  const [{ ref, offset }] = lastOutput(request).matches;
  return { call: 'recall', input: { ref, offset } };
};
const LOG = `${'a'.repeat(300_000)} The Code (is) 7431. ${'b'.repeat(300_000)}`;

/** What a new process finds in the session for a query. */
async function found(store, query) {
  const { loop } = agent([search(query), 'Done'], { store, tools: { recall: recall() } });
  return lastOutput(await loop.run('Look', S));
}

test.for([
  ['a named session', S],
  ['a run that is not stored', {}],
])('in %s, the model finds and reads what was clipped and then cut', async ([, options]) => {
  const tools = { recall: recall(), read: spyTool(({ n }) => (n === 1 ? LOG : `page ${n}`)) };
  const reads = [0, 1, 2, 3, 4].map((n) => ({ call: 'read', input: { n } }));
  const { loop, model } = agent([...reads, search('code (IS)'), readFirst, 'Done'], { tools, compaction });
  const result = await loop.run('Go', options);
  expect(JSON.stringify(model.requests.slice(0, 6))).not.toContain('7431');
  expect(lastOutput(model.requests[6])).toMatchObject({ total: 1 });
  expect(lastOutput(result)).toMatch(
    /^a+ The Code \(is\) 7431\. b+\n\[\d+ more characters: read on with offset \d+\]$/,
  );
  const listed = [];
  for await (const id of loop.sessions.list()) listed.push(id);
  expect(listed).toEqual(Object.values(options));
});

test('it reaches back over runs and restarts, and brings an image back', async () => {
  const store = new MemoryCheckpointStore();
  const image = { type: 'file', mediaType: 'image/png', data: 'AAAA' };
  const tools = { recall: recall(), shoot: spyTool(() => withFiles('The login page', [image])) };
  const options = { store, tools, compaction, stopWhen: [maxIterations(9)] };
  await agent([{ call: 'shoot' }, 'Seen'], options).loop.run('Shoot', S);
  const chat = agent(() => 'y'.repeat(2000), options).loop;
  for (let n = 0; n < 300; n++) await chat.run(`Message ${n}`, S);
  const result = await agent([search('login'), readFirst, 'Done'], options).loop.run('Look', S);
  expect(results(result).at(-1).files).toEqual([image]);
  const many = await found(store, 'User: message');
  expect(many.total).toBe(300);
  expect([many.matches[0].excerpt, many.matches.at(-1).excerpt]).toEqual(['User: Message 0', 'User: Message 299']);
});

test('it shows nothing that a hook kept from the model, or that the host replaced', async () => {
  const store = new MemoryCheckpointStore();
  const hooks = [
    {
      beforeRun: (input) => (JSON.stringify(input).includes('secret-1') ? { stop: 'refused' } : undefined),
      afterCall: ({ output }) => ({ output: output.replace('secret-2', 'hidden') }),
    },
  ];
  const tools = { read: spyTool(() => LOG.replace('7431', 'secret-2')) };
  const verify = (output) => !output.includes('secret-3') || { stop: 'leak' };
  const { loop } = agent(['Hi', 'Hi', { call: 'read' }, 'secret-3'], { store, hooks, tools, verify });
  await loop.run('secret-0', S);
  await loop.run('Afresh', {
    ...S,
    messages: [
      { role: 'user', content: 'Imported' },
      { role: 'assistant', content: 'Yes' },
    ],
  });
  await loop.run('secret-1', S);
  expect((await loop.run('Read', S)).reason).toBe('leak');
  expect(JSON.stringify(await store.load('s'))).not.toContain('secret-2');
  expect(await found(store, 'secret')).toEqual({ total: 0, matches: [] });
  for (const query of ['hidden', 'imported']) expect((await found(store, query)).total).toBe(1);
  const { loop: reader } = agent([{ call: 'recall', input: { ref: '1.1' } }, 'Done'], {
    store,
    tools: { recall: recall() },
  });
  expect(lastOutput(await reader.run('Look', S))).toContain('no message with that ref');
});

test('the journal keeps a million characters of a result', async () => {
  const store = new MemoryCheckpointStore();
  await agent([{ call: 'read' }, 'Done'], { store, tools: { read: spyTool(() => 'x'.repeat(5e6)) } }).loop.run('Go', S);
  const { output, whole } = (await store.load('s')).find(({ type }) => type === 'result');
  expect([output.length, whole.length].map((length) => Math.floor(length / 1000))).toEqual([100, 1000]);
  expect(await keysOf(store)).toEqual(['s']);
});

test("it shows a call as a person edited it, and the whole of a job's late result", async () => {
  const store = new MemoryCheckpointStore();
  const tools = { pay: spyTool(undefined, { needsApproval: true }), job: spyTool((_, call) => call.wait()) };
  const { loop } = agent([{ call: 'pay', input: { cents: 9000 } }, { call: 'job' }, 'Waiting', 'Done'], {
    store,
    tools,
  });
  const { pending } = await loop.run('Go', S);
  const waiting = await loop.resume('s', { approvals: { [pending[0].callId]: { input: { cents: 90 } } } });
  await loop.run('Well?', S);
  await loop.sessions.resolve('s', waiting.pending[0].callId, { output: LOG });
  await loop.resume('s');
  expect((await found(store, 'cents')).matches).toMatchObject([{ excerpt: 'Agent: Call to pay: {"cents":90}' }]);
  expect((await found(store, '7431')).total).toBe(1);
});
