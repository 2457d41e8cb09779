import { readFileSync } from 'node:fs';
import * as lib from 'loopwright';
import { dryRunJournals, replay, scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { agentOf, sessions } from '../fixtures/replay-v1/sessions.mjs';

const journals = JSON.parse(readFileSync('test/fixtures/replay-v1/journals.json', 'utf8'));
const count = (name, wanted) => journals[name].filter(({ type }) => type === wanted).length;

test.each(Object.keys(sessions))('the released journal "%s" replays', async (name) => {
  expect(journals[name].filter(({ v }) => v !== 1)).toEqual([]);
  expect(await replay(journals[name], agentOf(lib, name))).toEqual({
    runs: count(name, 'run'),
    iterations: count(name, 'reply'),
  });
});

const changed = (name, change) => {
  const agent = agentOf(lib, name);
  return replay(journals[name], { ...agent, ...change(agent.tools) });
};

test.each([
  ['approved', (tools) => ({ tools: { ...tools, pay: { ...tools.pay, needsApproval: false } } }), 'runs pay'],
  ['blindRepeat', (tools) => ({ tools: { ...tools, send: { ...tools.send, idempotent: true } } }), 'runs send'],
  ['summary', () => ({ compaction: lib.windowCompaction({ keepIterations: 1, afterIterations: 1 }) }), 'compacts'],
  ['refusedFile', () => ({ compaction: false }), 'failed (model_error)'],
  ['deadline', () => ({ stopWhen: [lib.maxIterations(1)] }), 'max_iterations'],
])('a change to the agent of "%s" is found', async (name, change, now) => {
  await expect(changed(name, change)).rejects.toMatchObject({ divergence: { now: expect.stringContaining(now) } });
});

test.each([
  // Each check is the number of finished iterations, and of results that are not `skipped`.
  ['approved', '0:0 0:0 0:0 1:1'],
  ['denied', '0:0 0:0 1:1'],
  ['superseded', '0:0 0:0 0:2'],
  ['malformed', '0:0 1:1 2:2 2:2 3:4'],
  ['deadline', '0:0 0:0 1:1 1:1'],
])('a dry run over "%s" checks where the loop did', async (name, expected) => {
  const checks = [];
  const watching = lib.stopCondition('watching', ({ iterations, messages }) => {
    checks.push(`${iterations}:${messages.filter(({ status }) => status && status !== 'skipped').length}`);
  });
  await dryRunJournals(watching, [journals[name]]);
  expect(checks.join(' ')).toBe(expected);
});

test('a session that paused in format 1 and went on in format 2 replays', async () => {
  const store = new lib.MemoryCheckpointStore();
  await store.append(
    's',
    0,
    journals.approved.slice(
      0,
      journals.approved.findIndex(({ type }) => type === 'claim'),
    ),
  );
  const agent = agentOf(lib, 'approved');
  const loop = new lib.ExecutionLoop({ ...agent, store, model: scriptedModel(['Paid']) });
  let result = await loop.resume('s');
  while (result.pending) result = await loop.resume('s', { approvals: { [result.pending[0].callId]: true } });
  expect(await replay(await loop.sessions.read('s'), agent)).toEqual({ runs: 1, iterations: 2 });
});
