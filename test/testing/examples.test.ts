import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

async function linesOf(example) {
  const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', `examples/${example}.ts`]);
  return stdout.trimEnd().split('\n');
}

test('the example of a stop condition', async () => {
  expect(await linesOf('stop-condition')).toEqual([
    'Dry: nudged after 4, stopped after 5',
    'Dry: saved 2 iterations and 2000 tokens',
    'Live: Save what you have found before you search again.',
    'Live: Saved nothing in 3 iterations',
  ]);
});

test('the example of testing an agent', async () => {
  expect(await linesOf('testing-an-agent')).toEqual([
    'Survived 8 crashes',
    'The agent differs from its journal in run 1, after reply 1 (entry 2)',
    '  recorded: runs refund {"cents":2500}',
    '  now:      asks for approval of refund {"cents":2500}',
  ]);
});
