import { ExecutionLoop, MemoryCheckpointStore } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { assert, expect, test } from 'vitest';

test('a watch listener that fails disturbs neither the run nor the other listeners', async () => {
  const store = new MemoryCheckpointStore();
  const heard = new Set();
  store.watch(() => assert.fail('thrown'));
  store.watch(async () => assert.fail('rejected'));
  store.watch((id) => heard.add(id));
  const result = await new ExecutionLoop({ model: scriptedModel(['Hi']), store }).run('Hello', { sessionId: 'a' });
  expect(result.status).toBe('completed');
  expect(heard).toEqual(new Set(['a']));
});

test('two watches with one listener end separately', async () => {
  const store = new MemoryCheckpointStore();
  const heard = [];
  const listener = (id) => heard.push(id);
  store.watch(listener);
  store.watch(listener)();
  await store.append('a', 0, [{ v: 2, epoch: 'e', type: 'message' }]);
  expect(heard).toEqual(['a']);
});
