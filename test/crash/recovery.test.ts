import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MemoryCheckpointStore } from 'loopwright';
import { expect, test } from 'vitest';
import { fileStore, steppingLoop } from '../stores/support.js';

test('a run that kills its process at the same step on each resume ends as crash_loop', async () => {
  const { dir, store } = fileStore();
  const program = `import { appendFileSync } from 'node:fs';
    import { ExecutionLoop, tool } from 'loopwright';
    import { FileCheckpointStore } from 'loopwright/node';
    const dir = process.argv[1];
    const model = async () => ({ content: [{ type: 'tool-call', name: 'step', input: {} }], finish: 'tool-calls' });
    const execute = (_, { attempt }) => {
      appendFileSync(dir + '/attempts', String(attempt));
      process.kill(process.pid, 'SIGKILL');
    };
    const tools = { step: tool({ input: { type: 'object' }, idempotent: true, execute }) };
    const loop = new ExecutionLoop({ model, tools, store: new FileCheckpointStore(dir), maxCrashes: 2 });
    await loop.run('Go', { sessionId: 's', messageId: 'm' });`;
  const exits = [];
  for (let boot = 0; boot < 4; boot++) {
    const child = spawn(process.execPath, ['--input-type=module', '-e', program, dir], { stdio: 'inherit' });
    const [code, signal] = await once(child, 'exit');
    exits.push(signal ?? code);
  }
  expect(exits).toEqual(['SIGKILL', 'SIGKILL', 'SIGKILL', 0]);
  expect(readFileSync(join(dir, 'attempts'), 'utf8')).toBe('123');

  const loop = steppingLoop({ store, steps: 1, execute: () => 'fixed' });
  expect(await loop.resumeAll()).toEqual([]);
  expect(await loop.resume('s')).toMatchObject({ status: 'failed', reason: 'crash_loop' });
  expect(await loop.resume('s', { retryFailed: true })).toMatchObject({ status: 'completed' });
});

// A run of three steps makes eight appends. A failed one may or may not have landed.
const failures = [1, 2, 3, 4, 5, 6, 7, 8].flatMap((failing) => [true, false].map((lands) => ({ failing, lands })));

test.for(failures)('when append $failing fails (landed: $lands), nothing starts unrecorded', async (failure) => {
  const store = new MemoryCheckpointStore();
  const append = store.append.bind(store);
  const noSpace = Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
  let appends = 0;
  store.append = async (...args) => {
    const fails = ++appends === failure.failing;
    if (!fails || failure.lands) await append(...args);
    if (fails) throw noSpace;
  };
  const started = [];
  const run = () =>
    steppingLoop({ store, steps: 3, execute: ({ n }) => started.push(n) }).run('Go', {
      sessionId: 's',
      messageId: 'm',
    });

  expect(await run()).toMatchObject({ status: 'failed', reason: 'store_error', error: noSpace });
  expect(appends).toBe(failure.failing);
  // Append 2 holds the first intent, and append 4 the second.
  expect(started).toEqual([0, 1, 2].slice(0, (failure.failing - 1) >> 1));

  expect(await run()).toMatchObject({ status: 'completed' });
  expect(started).toEqual([...new Set(started)]);
});
