import { ExecutionLoop, summaryCompaction, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { writeOutage, writeSleep, writeTwins } from './odd-sessions.js';
import { runCommand } from './run-command.js';
import { setUp } from './set-up.js';

test('a sleep needs nobody, and can still be ended early', async () => {
  const { store, sessions, pause, text, json } = setUp();
  const question = await pause('shed', 'ask');
  const callId = await writeSleep(store);
  expect(await sessions.status('nap')).toMatchObject({ waiting: [callId], sleeping: [callId] });
  expect(await sessions.status('shed')).toMatchObject({ waiting: [question], sleeping: [] });
  expect(await json('ls', '--needs')).toMatchObject([{ sessionId: 'shed' }]);
  expect(await text('ls')).toMatch(/\nshed .*result: ask\nnap +paused +sleeping, due in \d+h\d+m .* -\n$/);
  expect(await text('send', 'nap', '--unattended', 'Later')).toContain("until the session's pause (waiting) is over");
  expect(await text('show', 'nap')).toContain(`loopwright resolve nap ${callId}`);
  expect(await text('resolve', 'nap', callId, 'Up', '--no-wait')).toContain('Resolved sleep');
});

test('an outage shows its error', async () => {
  const { store, text, json } = setUp();
  await writeOutage(store);
  expect(await json('ls')).toMatchObject([
    { reason: 'outage', detail: expect.stringContaining('Service unavailable') },
  ]);
  expect(await text('show', 'down')).toMatch(/^State +paused \(outage, due .*\): .*Service unavailable/m);
});

test('each kind of cut is told apart, and so are a summary that was not used and a reported cost', async () => {
  const { store, text } = setUp();
  const tools = { look: tool({ execute: ({ n }) => `${n} ${'word '.repeat(3000)}` }) };
  const looks = [1, 2, 3, 4].map((n) => ({ call: 'look', input: { n } }));
  async function shown(sessionId, steps, options) {
    await new ExecutionLoop({ model: scriptedModel(steps), tools, store, ...options }).run('Go', { sessionId });
    return text('show', sessionId);
  }
  const summing = (words) => ({
    compaction: summaryCompaction({ afterIterations: 3, keepIterations: 1, model: scriptedModel(() => words) }),
  });
  expect(await shown('summary', [...looks, 'Done'], summing('They looked'))).toMatch(
    /other model use.*\n.*compacted: They looked/,
  );
  expect(await shown('blank', [...looks, 'Done'], summing(' '))).toContain('summary not used (blank)');
  const overflow = Object.assign(new Error('prompt is too long: 250000 tokens > 200000 maximum'), { status: 400 });
  expect(await shown('cut', [...looks, overflow, 'Done'])).toMatch(
    /after an overflow: Results were cut to [\d,]+ char/,
  );
  const hooks = [{ beforeModel: (run) => void run.reportUsage({ costUsd: 0.5 }) }];
  expect(await shown('cost', ['Done'], { hooks })).toContain('cost reported ($0.50)');
});

test('an input to approve and its id hide no character, and keep their emoji', async () => {
  const { store, text } = setUp();
  const input = { to: 'bob\u200d\u3164\u{e0100}\u00a0', note: '👩‍💻' };
  const tools = { pay: tool({ input: { type: 'object' }, needsApproval: true, execute: () => 'Paid' }) };
  const sessionId = 'order\u3164';
  await new ExecutionLoop({ model: scriptedModel([{ call: 'pay', input }]), tools, store }).run('Pay', { sessionId });
  const escapes = String.raw`"to": "bob\u200d\u3164\udb40\udd00\u00a0"`;
  const shown = await text('show', sessionId);
  for (const part of [escapes, '"note": "👩‍💻"', String.raw`approve $'order\343\205\244'`])
    expect(shown).toContain(part);
  expect(await text('show', sessionId, '--entry', '1')).toContain(escapes);
});

test('of two calls in subagents that a model gave one id, an approval reaches only the one that was shown', async () => {
  const { store, start, text } = setUp();
  const { loop, paid } = await writeTwins(store);
  const { output } = start('tail', 'twins');
  const offered = () => output.stdout.match(/(?<="to": ")\w+/g);
  await expect.poll(offered).toEqual(['first', 'second']);
  const [, callId] = output.stdout.match(/approve twins (\S+)/);
  await text('approve', 'twins', callId, '--no-wait');
  await expect(loop.sessions.decide('twins', callId, true)).rejects.toMatchObject({ code: 'not_pending' });
  await loop.resume('twins');
  expect(paid).toEqual(['first']);
});

test('show prints a timeline as JSON without a second copy of it', async () => {
  const { store, settings } = setUp();
  const text = 'word '.repeat(50_000);
  const content = (words) => [{ type: 'text', text: words }];
  const facts = [
    { type: 'run', content: content('Go') },
    { type: 'reply', content: content(text), finish: 'stop', usage: {} },
    { type: 'end', ending: { status: 'completed', reason: 'agent_declares_done' } },
  ].map((fact) => ({ v: 2, epoch: 'long', ms: 0, at: Date.now(), ...fact }));
  facts[0].history = [];
  for (let run = 0; run < 200; run++) await store.append('long', run * facts.length, facts);
  const env = { ...settings.env, NODE_OPTIONS: '--max-old-space-size=100' };
  const { stdout } = await runCommand(['show', 'long', '--all', '--full', '--json'], { env });
  expect(JSON.parse(stdout).timeline.filter((item) => item.text === text)).toHaveLength(200);
});
