import { expect, test } from 'vitest';
import { harness, S, tick, useFakeTimers } from './harness.js';

useFakeTimers();

const ASIDE = { replyId: 'aside', aside: true, usage: { inputTokens: 5, outputTokens: 2 } };

test("a turn on the side is paid for once, and the round's own reply decides the round", async () => {
  const { rounds, reply, sent, status, store } = harness();
  await rounds(1);
  await reply(ASIDE);
  await reply(ASIDE);
  await tick();
  expect(await harness({ store }).status()).toMatchObject({ phase: 'sent', usage: { totalTokens: 7 } });
  await reply({ replyId: sent[0].idempotencyKey, text: 'DONE' });
  await tick();
  expect([(await status()).reason, sent.length]).toEqual(['stop_token', 1]);
});

test('a turn on the side does not overrule a stop token that is being checked', async () => {
  const { trigger, reply, sent, status } = harness({ verify: () => new Promise((pass) => setTimeout(pass, 1000)) });
  const reports = [reply({ text: 'DONE' })];
  await tick(1);
  reports.push(trigger.agentStarted(S), reply(ASIDE));
  await tick(60_000);
  await Promise.all(reports);
  expect([(await status()).reason, sent]).toEqual(['stop_token', []]);
});

test.for([
  [0, {}, 'countdown'],
  [1, { outcome: 'aborted' }, 'idle'],
])('after %i rounds, a turn on the side with %j leads to %s', async ([count, fields, phase]) => {
  const { rounds, reply, status } = harness();
  await rounds(count);
  await reply({ ...ASIDE, ...fields });
  expect((await status()).phase).toBe(phase);
});
