// Replay, the dry run and crashTest know some of the loop's texts by their wording. These fail if the two drift apart.
import { ExecutionLoop, MemoryCheckpointStore, stopCondition, summaryCompaction, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { isInterruption, LOOP_SAYS, says, summaryIn, textAfter, thrownMessage } from '../../src/testing/loop-texts.js';

const tools = {
  read: tool({ execute: () => 'text' }),
  pay: tool({ needsApproval: true, execute: () => 'paid' }),
  broken: tool({ execute: () => Promise.reject(new Error('No disk')) }),
  reset: tool({ execute: () => Promise.reject(new Error('read ECONNRESET')) }),
};

/** The last result in the journal, after a run of `script` and whatever `then` does to the session. */
async function lastResult(script, then = () => {}) {
  const loop = new ExecutionLoop({ model: scriptedModel([...script, 'Done']), tools });
  await then(loop, await loop.run('Go', { sessionId: 's' }));
  return (await loop.sessions.read('s')).entries.findLast(({ type }) => type === 'result');
}

const deny = (loop, { pending }) => loop.resume('s', { approvals: { [pending[0].callId]: { deny: 'Too much' } } });

const cases = {
  cutOff: () => lastResult([{ call: 'read', finish: 'length' }]),
  badArguments: () => lastResult([{ call: 'read', input: [] }]),
  notJson: () => lastResult([{ call: 'read', input: '{' }]),
  denied: () => lastResult([{ call: 'pay' }], deny),
  notApproved: () => lastResult([{ call: 'pay' }], (loop) => loop.run('Never mind', { sessionId: 's' })),
  endedUnapproved: () => lastResult([{ call: 'pay' }], (loop) => loop.resume('s', { signal: AbortSignal.abort() })),
  blindRepeat: () => lastResult([{ call: 'reset' }, { call: 'reset' }]),
  unknown: () => lastResult([{ call: 'reset' }]),
  async endedUnknown() {
    const first = new ExecutionLoop({ model: scriptedModel([{ call: 'read' }, 'Done']), tools });
    await first.run('Go', { sessionId: 's' });
    const { entries } = await first.sessions.read('s');
    const store = new MemoryCheckpointStore();
    await store.append('s', 0, entries.slice(0, entries.findIndex(({ type }) => type === 'intent') + 1));
    const stopWhen = [stopCondition('now', () => true)];
    return (await new ExecutionLoop({ model: scriptedModel([]), tools, store, stopWhen }).resume('s')).messages.at(-1);
  },
};

test.each(Object.keys(LOOP_SAYS))('the loop says %s', async (text) => {
  const result = await cases[text]();
  expect(says(result, text), result.output).toBe(true);
});

test('a reason for a denial and a tool’s error are read back whole', async () => {
  expect(textAfter(await cases.denied(), LOOP_SAYS.denied)).toBe(' Too much');
  expect(thrownMessage(await lastResult([{ call: 'broken' }]), 'broken')).toBe('No disk');
  expect(thrownMessage(await cases.unknown(), 'reset')).toBe('read ECONNRESET');
});

test('so is a summary', async () => {
  const model = scriptedModel(['First\nSecond']);
  const compaction = summaryCompaction({ keepIterations: 1, afterIterations: 1, model });
  const loop = new ExecutionLoop({
    model: scriptedModel([{ call: 'read' }, { call: 'broken' }, 'Done']),
    tools,
    compaction,
  });
  await loop.run('Go', { sessionId: 's' });
  const { entries } = await loop.sessions.read('s');
  expect(summaryIn(entries.find(({ type }) => type === 'compaction').text)).toBe('First\nSecond');
});

test('a deadline is told from a condition that fired at its check', async () => {
  const ending = (condition) =>
    new ExecutionLoop({ model: scriptedModel([{ stall: true }]), stopWhen: [condition] }).run('Go');
  expect(isInterruption(await ending(stopCondition('late', () => false, { deadlineMs: 1 })))).toBe(true);
  expect(isInterruption(await ending(stopCondition('late', () => true)))).toBe(false);
});
