import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { usePostgres } from './support/database.ts';

const createDatabase = usePostgres();
const cwd = fileURLToPath(new URL('../../examples/postgres', import.meta.url));

test('the example runs as its README says', async () => {
  const options = { cwd, env: { DATABASE_URL: (await createDatabase()).url } };
  const ask = async (...args) => (await promisify(execFile)(process.execPath, ['ask.ts', ...args], options)).stdout;
  const start = (...args) => {
    const child = Object.assign(spawn(process.execPath, args, options), { printed: '' });
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (child.printed += text));
    onTestFinished(() => void child.kill('SIGKILL'));
    return child;
  };

  const worker = start('worker.ts');
  expect(await ask('c17', 'Hello')).toBe('agent_declares_done: That was message 1 of this session.\n');
  expect(await ask('c17', 'Please refund order 42', '--approve')).toContain('Refunded order 42 to c17.');
  expect(await ask('c17', 'Please refund order 43')).toContain('Denied');

  const trigger = start('trigger.ts', 'night');
  await expect.poll(() => trigger.printed).toBe('max_rounds after 3 rounds\n');
  expect(await ask('night', 'Good morning')).toContain('message 4');

  for (const child of [worker, trigger]) {
    child.kill('SIGTERM');
    expect(await once(child, 'exit')).toEqual([0, null]);
  }
  expect(worker.printed).toBe('Waiting for messages\n');
});
