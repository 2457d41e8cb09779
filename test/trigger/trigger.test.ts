import {
  AutonomousTrigger,
  allOf,
  anyOf,
  failedRounds,
  maxCost,
  maxRounds,
  maxTokens,
  NoGatewayConfigError,
  noProgress,
  not,
  RetryPolicy,
  ROUND_KEY_PREFIX,
  roundCondition,
  stopCondition,
  timeoutMs,
} from 'loopwright';
import { describe, expect, it, vi } from 'vitest';
import { DELAY, harness, S, tick, useFakeTimers } from './harness.js';

useFakeTimers();

const never = () => new Promise(() => {});
const fail = () => Promise.reject(Object.assign(new Error('gateway down'), { status: 503 }));

describe('after a reply', () => {
  it.each(['memory', 'no'])('waits, then sends to the same session, with %s store', async (kind) => {
    const t = harness(kind === 'no' ? { store: undefined } : {});
    await t.reply();
    await tick(DELAY - 1);
    expect(t.sent).toEqual([]);
    await tick(1);
    expect(t.sent).toMatchObject([{ ...S, message: 'Go on', round: 1 }]);
    expect(t.sent[0].idempotencyKey.startsWith(ROUND_KEY_PREFIX)).toBe(true);
    expect(t.events).toMatchObject([
      { type: 'countdown-started', delayMs: DELAY },
      { type: 'message-sent', round: 1 },
    ]);
  });

  it('sends each agent its own message, whatever its id, and none to one that has none', async () => {
    const agents = JSON.parse('{ "__proto__": "proto", "a/b": "slash", "a": "plain" }');
    const t = harness({ agents, defaultMessage: undefined });
    for (const [agentId, sessionId] of [
      ['__proto__', 'constructor'],
      ['a/b', 'c'],
      ['a', 'b/c'],
      ['constructor', 's'],
    ]) {
      await t.reply({ agentId, sessionId });
    }
    await tick();
    expect(t.sent.map(({ message }) => message)).toEqual(['proto', 'slash', 'plain']);
    expect(t.events).toContainEqual({ agentId: 'constructor', sessionId: 's', type: 'skipped-no-message' });
  });

  it('asks a message function, and idles when it gives nothing', async () => {
    const t = harness({
      defaultMessage: async (c) => (c.round < 3 ? `${c.agentId} ${c.sessionId} ${c.round}` : undefined),
    });
    await t.rounds(3);
    expect(t.sent.map(({ message }) => message)).toEqual(['reviewer s 1', 'reviewer s 2']);
    expect(await t.status()).toMatchObject({ phase: 'idle', reason: 'no_message' });
  });

  it('skips a reply without text, and is armed by the next one', async () => {
    const t = harness();
    await t.rounds(1, { text: ' \n', calls: [{ name: 'ls' }] });
    expect(t.types()).toEqual(['skipped-no-assistant-text']);
    await t.rounds(1);
    expect(t.sent).toHaveLength(1);
  });

  it('ignores a repeated end, however late', async () => {
    const t = harness({ stopWhen: [maxRounds(Infinity)] });
    await Promise.all([t.reply({ replyId: 'a' }), t.reply({ replyId: 'a' })]);
    await tick();
    await t.rounds(1, { replyId: 'a' });
    expect(t.types()).toEqual(['countdown-started', 'message-sent']);
    for (let round = 0; round < 100; round++) await t.rounds(1, { replyId: t.sent.at(-1).idempotencyKey });
    await t.rounds(1, { replyId: t.sent[0].idempotencyKey });
    expect(t.sent).toHaveLength(101);
  });

  it('keeps one countdown when two replies come', async () => {
    const t = harness();
    await t.reply();
    await tick(10);
    await t.reply();
    await tick(10 * DELAY);
    expect(t.sent).toHaveLength(1);
  });

  it("cancels the countdown on a user's message", async () => {
    const t = harness();
    await t.reply();
    await t.trigger.userMessage(S);
    expect(vi.getTimerCount()).toBe(0);
    expect(t.types()).toEqual(['countdown-started', 'countdown-cancelled']);
  });

  it.each([{ outcome: 'aborted' }, { text: 'DONE' }])('waits for a user after %o', async (fields) => {
    const t = harness();
    await t.reply();
    await t.rounds(1, fields);
    await t.rounds(1);
    expect(t.sent).toEqual([]);
    expect(t.types().at(-1)).toBe('skipped-awaiting-user');
    await t.trigger.userMessage(S);
    await t.rounds(1);
    expect(t.sent).toHaveLength(1);
  });

  it("does not let the end of a round that a user cut off silence the user's own reply", async () => {
    const t = harness();
    await t.rounds(1);
    await t.trigger.userMessage(S);
    await t.reply({ outcome: 'aborted' });
    await t.rounds(1);
    expect(t.sent).toHaveLength(2);
  });

  it.each([
    [{ text: 'DONE' }, { text: 'Did it' }, 'idle'],
    [{ text: 'On it' }, { outcome: 'aborted' }, 'countdown'],
  ])("lets the user's reply %o stand when the round that it overtook ends later", async (own, late, phase) => {
    const { trigger, rounds, reply, sent, status } = harness();
    await rounds(1);
    await trigger.userMessage(S);
    await reply(own);
    await reply({ ...late, replyId: sent[0].idempotencyKey });
    expect(await status()).toMatchObject({ phase });
  });

  it('ends a countdown on time when the clock is set back', async () => {
    const { reply, sent } = harness();
    await reply();
    vi.setSystemTime(Date.now() - 3_600_000);
    await tick();
    expect(sent).toHaveLength(1);
  });

  it('stays parked after failed sends, unless the reply is to that round', async () => {
    const { reply, sent, status } = harness({
      send: () => Promise.reject(Object.assign(new Error('No'), { status: 400 })),
    });
    await reply();
    await tick(10 * DELAY);
    await reply();
    expect(await status()).toMatchObject({ phase: 'parked', reason: 'failed_rounds' });
    await reply({ replyId: sent[0].idempotencyKey });
    expect(await status()).toMatchObject({ phase: 'countdown' });
  });

  it("does not make a user's message wait for a fingerprint", async () => {
    const { trigger, reply, status } = harness({ fingerprint: () => new Promise(() => {}) });
    void reply();
    await tick(1);
    await trigger.userMessage(S);
    expect(await status()).toMatchObject({ phase: 'working' });
  });

  it('reads the outcome before the text', async () => {
    const t = harness();
    await t.rounds(1, { outcome: 'failed', text: 'DONE' });
    await t.rounds(1, { outcome: 'failed', text: '' });
    await t.rounds(1, { outcome: 'unfinished', text: undefined });
    expect(t.sent).toHaveLength(3);
  });

  it('puts off the next round until a rate limit is over, even across a stop flag', async () => {
    const t = harness();
    t.stopped.add('reviewer');
    await t.reply({ outcome: 'paused', resumeAt: Date.now() + 3 * DELAY });
    t.stopped.clear();
    await tick(3 * DELAY - 1);
    expect(t.sent).toEqual([]);
    await tick(1);
    expect(t.sent).toHaveLength(1);
  });
});

describe('stop tokens', () => {
  const ends = async (text, options) => {
    const t = harness(options);
    await t.reply({ text });
    return t.types()[0] === 'skipped-stop-token';
  };

  it.each([
    'DONE',
    'HEARTBEAT_OK',
    'ok\r\n\r\n**DONE**\r\n',
    '**DONE.**',
    '`DONE`',
    '__DONE__.',
    ' DONE。',
    '```\nx\n```\nDONE',
    '```x``` y\nDONE',
  ])('ends on %j', async (text) => expect(await ends(text)).toBe(true));

  it.each([
    'not DONE yet',
    'ABANDONED',
    '```\nDONE\n```',
    '~~~\n```\nDONE',
    '````\n```\nDONE',
    'DONE\nbut more',
    'Done.',
    '> DONE',
    '* DONE',
    'DONE?',
  ])('goes on after %j', async (text) => expect(await ends(text)).toBe(false));

  it('takes other tokens in place of the defaults', async () => {
    expect(await ends('完成。', { stopTokens: ['完成'] })).toBe(true);
    expect(await ends('DONE', { stopTokens: [] })).toBe(false);
  });

  it("feeds a false claim back, and believes it once the host's check passes", async () => {
    const verify = vi
      .fn()
      .mockResolvedValueOnce('2 tests fail')
      .mockRejectedValueOnce(new Error('no npm'))
      .mockResolvedValue(true);
    const t = harness({ verify });
    await t.rounds(3, { text: 'DONE' });
    expect(t.sent.map(({ message }) => message)).toEqual([
      'Go on\n\n2 tests fail',
      'Go on\n\nThe check of your work failed: no npm',
    ]);
    expect(await t.status()).toMatchObject({ reason: 'stop_token' });
  });
});

describe('the stop flag', () => {
  it.each([
    ['skipped-stop-flag', true],
    ['stop-file-detected', false],
  ])('%s, and resumes when it is cleared', async (type, early) => {
    const t = harness();
    if (early) t.stopped.add('reviewer');
    await t.reply();
    t.stopped.add('reviewer');
    await tick(5 * DELAY);
    expect(t.types().at(-1)).toBe(type);
    expect(t.sent).toEqual([]);
    t.stopped.clear();
    await tick(2000);
    expect(t.sent).toHaveLength(1);
    expect(vi.getTimerCount()).toBe(0);
  });

  it.each([fail, never])('counts as set when it cannot be checked', async (isSet) => {
    const t = harness({ stopFlag: { isSet } });
    void t.reply();
    await tick(5 * DELAY);
    expect(t.types()).toEqual(['trigger-error', 'skipped-stop-flag']);
  });

  it('does not revive a session that said DONE under it', async () => {
    const t = harness();
    t.stopped.add('reviewer');
    await t.reply();
    await t.reply({ text: 'DONE' });
    expect(vi.getTimerCount()).toBe(0);
  });
});

describe('conditions', () => {
  it.each([
    ['max_rounds', 100, {}, []],
    ['failed_rounds', 2, { outcome: 'failed' }, []],
    ['no_progress', 3, { text: 'I need your approval.' }, []],
    ['no_progress', 3, { fingerprint: 'commit 1' }, []],
    ['max_rounds', 0, {}, [maxRounds(0)]],
    ['max_rounds', 5, { outcome: 'failed' }, [failedRounds(Infinity), maxRounds(5)]],
    ['max_rounds', 5, { text: 'same' }, [anyOf(noProgress(Infinity), maxRounds(5))]],
    ['max_tokens', 3, { usage: { inputTokens: 20, outputTokens: 5 } }, [maxTokens(100)]],
    ['max_tokens', 0, {}, [maxTokens(100)]],
    ['max_cost', 9, { usage: { costUsd: 0.1 } }, [maxCost(1)]],
    ['timeout', 2, {}, [timeoutMs(2.5 * DELAY)]],
    [
      'all_of',
      4,
      {},
      [
        allOf(
          stopCondition('four', (view) => view.rounds >= 4),
          not(maxRounds(9)),
        ),
      ],
    ],
    ['no_tasks', 2, {}, [roundCondition('no_tasks', async ({ rounds }) => rounds === 2)]],
  ])('parks as %s after %i rounds, until a user writes', async (reason, sends, fields, stopWhen) => {
    const t = harness({ stopWhen });
    await t.rounds(sends + 3, fields);
    expect(t.sent).toHaveLength(sends);
    expect(t.events.filter(({ type }) => type === 'parked')).toMatchObject([{ reason }]);
    await t.trigger.userMessage(S);
    await t.rounds(sends + 3, fields);
    expect(t.sent).toHaveLength(2 * sends);
  });

  it('reads progress from the fingerprint function, else from the calls', async () => {
    const own = harness({ fingerprint: async () => 'unchanged' });
    await own.rounds(5);
    expect(await own.status()).toMatchObject({ reason: 'no_progress' });
    const t = harness({ fingerprint: fail });
    for (let n = 0; n < 6; n++) await t.rounds(1, { text: 'Working', calls: [{ n }] });
    expect(t.sent).toHaveLength(6);
  });

  it('adds a nudge to the next message, once', async () => {
    const t = harness({ stopWhen: [roundCondition('tidy', ({ rounds }) => rounds === 1 && { nudge: 'Tidy up.' })] });
    await t.rounds(3);
    expect(t.sent.map(({ message }) => message)).toEqual(['Go on', 'Go on\n\nTidy up.', 'Go on']);
  });

  it.each([
    ['broken', fail],
    ['condition_timeout', never],
  ])('parks as %s when one cannot answer', async (reason, check) => {
    const t = harness({ stopWhen: [roundCondition('broken', check)] });
    void t.reply();
    await tick(600_000);
    expect(await t.status()).toMatchObject({ phase: 'parked', reason });
  });

  it("lets a user's message overtake a slow one", async () => {
    const check = vi.fn(never);
    const t = harness({ stopWhen: [roundCondition('slow', check)] });
    const ended = t.reply();
    await tick(1);
    await Promise.all([t.trigger.userMessage(S), ended]);
    expect(check.mock.calls[0][0].signal.aborted).toBe(true);
    expect(await t.status()).toMatchObject({ phase: 'working' });
  });

  it('does not count stopped time against a time budget', async () => {
    const t = harness({ stopWhen: [timeoutMs(3 * DELAY)] });
    await t.reply();
    t.stopped.add('reviewer');
    await tick(10 * DELAY);
    t.stopped.clear();
    await tick(2000);
    expect(await t.status()).toMatchObject({ phase: 'sent', elapsedMs: DELAY });
  });
});

describe('sending', () => {
  it('repeats a failed send with the same key and text, and parks in the end', async () => {
    let asked = 0;
    const t = harness({ send: fail, defaultMessage: () => `Message ${++asked}` });
    await t.reply();
    await tick(10 * DELAY);
    expect(t.sent).toHaveLength(9);
    expect(new Set(t.sent.map((round) => round.idempotencyKey + round.message)).size).toBe(1);
    const errors = t.events.filter(({ type }) => type === 'send-error');
    expect(errors.slice(0, 3).map(({ willRetry }) => willRetry)).toEqual([true, true, false]);
    expect(await t.status()).toMatchObject({
      reason: 'failed_rounds',
      detail: expect.stringContaining('gateway down'),
    });
  });

  it('still sends the last permitted round after a failure', async () => {
    const send = vi.fn().mockImplementationOnce(fail);
    const t = harness({ send, retry: new RetryPolicy({ maxRetries: 0 }), stopWhen: [maxRounds(1)] });
    await t.reply();
    await tick(3 * DELAY);
    expect(t.types().at(-1)).toBe('message-sent');
  });

  it('counts a message function that throws as a failed round', async () => {
    const t = harness({ defaultMessage: fail });
    await t.reply();
    await tick(4 * DELAY);
    expect(await t.status()).toMatchObject({ reason: 'failed_rounds' });
  });

  it('takes a reply that comes before send resolves, even if send then fails', async () => {
    const t = harness({ send: ({ round }) => t.reply(round === 2 ? { text: 'DONE' } : {}).then(fail) });
    await t.reply();
    await tick(5 * DELAY);
    expect(t.types()).toEqual([
      'countdown-started',
      'message-sent',
      'countdown-started',
      'message-sent',
      'skipped-stop-token',
    ]);
  });

  it.each(['userMessage', 'pause', 'forget', 'close'])('makes no further attempt after %s', async (method) => {
    const t = harness({ send: fail });
    await t.rounds(1);
    await t.trigger[method](S);
    await tick(5 * DELAY);
    expect(t.sent).toHaveLength(1);
    expect(vi.getTimerCount()).toBe(0);
  });

  it('honours a stop flag between attempts, and then sends the same round', async () => {
    const t = harness({ send: vi.fn().mockImplementationOnce(fail) });
    await t.rounds(1);
    t.stopped.add('reviewer');
    await tick();
    expect(t.types().at(-1)).toBe('stop-file-detected');
    t.stopped.clear();
    await tick(2000);
    expect(t.sent.map(({ idempotencyKey }) => idempotencyKey)).toEqual(Array(2).fill(t.sent[0].idempotencyKey));
  });

  it('parks at once when there is no gateway', async () => {
    const t = harness({ send: () => Promise.reject(new NoGatewayConfigError('Set gateway.auth')) });
    await t.rounds(1);
    expect(t.events.slice(1)).toMatchObject([
      { type: 'skipped-no-gateway-config', detail: 'Set gateway.auth' },
      { type: 'parked', reason: 'no_gateway_config' },
    ]);
  });

  it('closes in mid-send, and leaves nothing behind', async () => {
    const t = harness({ send: never });
    await t.rounds(1);
    t.stopped.add('builder');
    await t.reply({ agentId: 'builder' });
    await t.reply({ sessionId: 'other' });
    const waiting = t.trigger.settled(S);
    const seen = t.events.length;
    await t.trigger.close();
    await t.reply();
    expect(t.sent[0].signal.aborted).toBe(true);
    expect(await waiting).toMatchObject({ phase: 'sent' });
    expect(vi.getTimerCount()).toBe(0);
    expect(t.events).toHaveLength(seen);
  });
});

describe('pause and resume', () => {
  it("stays paused through a user's message, and resumes at once", async () => {
    const t = harness();
    await t.reply();
    await t.trigger.pause(S);
    await t.trigger.userMessage(S);
    await t.rounds(2);
    expect(await t.status()).toMatchObject({ phase: 'parked', reason: 'paused' });
    await t.trigger.resume(S);
    await tick(0);
    expect(t.sent).toHaveLength(1);
  });

  it('sends nothing over a round that is under way or waits for approval', async () => {
    const t = harness();
    await t.rounds(1);
    await t.trigger.pause(S);
    await t.trigger.resume(S);
    await tick();
    await t.trigger.pause(S);
    await t.reply({ outcome: 'paused', reason: 'approval' });
    await t.trigger.resume(S);
    await tick();
    expect(t.sent).toHaveLength(1);
    expect(await t.status()).toMatchObject({ phase: 'held', reason: 'approval' });
  });

  it('gives a parked session its rounds again', async () => {
    const t = harness({ stopWhen: [maxRounds(2)] });
    await t.rounds(3);
    await t.trigger.resume(S);
    await tick(0);
    await t.rounds(3);
    expect(t.sent.map(({ round }) => round)).toEqual([1, 2, 1, 2]);
    expect(new Set(t.sent.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(4);
  });
});

describe('bad input', () => {
  it.each([
    { delay: 1 },
    { delayMs: Number.NaN },
    { delayMs: -1 },
    { delayMs: '30' },
    { defaultMessage: ' ' },
    { agents: { reviewer: 1 } },
    { agents: new Map() },
    { stopFlag: '/tmp' },
    { stopWhen: [5] },
    { stopTokens: [''] },
    { replyTimeoutMs: 0 },
    { send: undefined },
  ])('refuses %o by name', (options) => {
    expect(() => new AutonomousTrigger({ send() {}, ...options })).toThrow(Object.keys(options)[0]);
  });

  it.each([{ agentId: '' }, { outcome: 'good' }, { txt: 'DONE' }])('refuses the reply %o', async (fields) => {
    await expect(harness().reply(fields)).rejects.toThrow(Object.keys(fields)[0]);
  });
});
