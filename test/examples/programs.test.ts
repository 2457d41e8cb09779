import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

async function linesOf(example, typed = '') {
  const running = promisify(execFile)(process.execPath, ['--import', 'tsx', `examples/${example}.ts`]);
  if (typed) running.child.stdout.once('data', () => running.child.stdin.end(typed));
  const { stdout, stderr } = await running;
  expect(stderr).toBe('');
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

test('a handoff holds for later messages, until the target hands back', async () => {
  expect(await linesOf('handoffs')).toEqual([
    'desk -> billing',
    'billing: Which invoice is it?',
    'Refunded A-17',
    'billing: I have refunded A-17.',
    'billing -> desk',
    'desk: We open at nine.',
  ]);
});

test('guardrails keep a refused message and a card number from the model, and a code from the user', async () => {
  expect(await linesOf('guardrails')).toEqual([
    'off_topic: I can only help with bicycles.',
    'Your card is on file.',
    'leak: I cannot share that.',
    'The model read: Is [card] on file?',
    'The model read: Any discounts?',
  ]);
});

test('a tool runs only in the step that offers it', async () => {
  expect(await linesOf('tools-by-step')).toEqual([
    'Step 2 runs test',
    'Step 3 runs deploy',
    'It is live.',
    'Offered: test, test, test+deploy, test',
  ]);
});

test('a permission policy allows, denies and asks', async () => {
  expect(await linesOf('permissions')).toEqual([
    'read ok: To do',
    'remove denied: Not allowed by policy. Only editors can change pages.',
    'remove denied: Not allowed by policy. The home page must stay.',
    'Approving remove of draft',
    'remove ok: true',
    'Left: home',
  ]);
});

test('an edited call runs with the new input', async () => {
  expect(await linesOf('edit-a-call')).toEqual([
    'The agent asks for 9900 cents',
    'Refunded 4950 cents of A-17',
    'I have refunded half.',
  ]);
});

test('what the user types in answer to a question reaches the model', async () => {
  expect(await linesOf('ask-the-user', 'seven\n')).toEqual(['For how many people? I have booked a table for seven.']);
});

test('a webhook that is delivered twice gives its call one result', async () => {
  expect(await linesOf('webhook')).toEqual([
    'waiting',
    'Webhook: 204',
    'Webhook: 200',
    'Rendered intro.mp4',
    'Your video is ready.',
  ]);
});
