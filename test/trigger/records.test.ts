import fc from 'fast-check';
import {
  ExecutionLoop,
  MemoryCheckpointStore,
  maxRounds,
  noProgress,
  readTriggerSessions,
  roundCondition,
} from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, it, vi } from 'vitest';
import { DELAY, harness, S, tick, useFakeTimers } from './harness.js';
import version1 from './version-1.json';

useFakeTimers();

const KEY = '$loopwright/trigger/["reviewer","s"]';

async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

async function restart(before, options = {}) {
  await before.trigger.close();
  const after = harness({ ...options, store: before.store });
  await after.trigger.start();
  return after;
}

describe('a restart', () => {
  it('keeps the countdown, the counts and the replies seen', async () => {
    const options = { stopWhen: [maxRounds(4)] };
    const before = harness(options);
    await before.rounds(2);
    await before.reply({ replyId: 'a' });
    await tick(DELAY - 5);
    const t = await restart(before, options);
    await t.reply({ replyId: 'a' });
    await tick(5);
    expect(t.sent).toMatchObject([{ round: 3 }]);
    await t.rounds(5);
    expect(t.sent).toHaveLength(2);
  });

  it('goes on watching the stop flag', async () => {
    const before = harness();
    before.stopped.add('reviewer');
    await before.reply();
    const t = await restart(before);
    await tick(2000);
    expect(t.sent).toHaveLength(1);
  });

  it('parks a round with no reply, until the reply comes', async () => {
    const before = harness();
    await before.rounds(1);
    const t = await restart(before);
    await tick();
    expect(t.events).toMatchObject([{ type: 'parked', reason: 'unanswered' }]);
    await t.rounds(1);
    expect(t.sent).toMatchObject([{ round: 2 }]);
  });

  it('resends it as it was, if asked to, but not for ever', async () => {
    let t = harness();
    await t.rounds(1);
    const [{ idempotencyKey }] = t.sent;
    for (let restarts = 1; restarts <= 11; restarts++) {
      t = await restart(t, { unanswered: 'resend', defaultMessage: 'Changed' });
      await tick();
      expect(t.sent).toMatchObject(restarts <= 10 ? [{ idempotencyKey, message: 'Go on', round: 1 }] : []);
    }
    expect(await t.status()).toMatchObject({ reason: 'unanswered' });
  });

  it('gives the reply until replyTimeoutMs', async () => {
    const before = harness();
    await before.rounds(1);
    const t = await restart(before, { replyTimeoutMs: 5000 });
    await tick(4999);
    expect(t.events).toEqual([]);
    await tick(1);
    expect(t.events).toMatchObject([{ reason: 'unanswered' }]);
  });
});

describe('the records', () => {
  it('open in version 1', async () => {
    const t = harness();
    await t.store.append(KEY, 0, version1);
    expect(await all(readTriggerSessions(t.store))).toMatchObject([
      { ...S, phase: 'countdown', dueAt: 5000, rounds: 1, elapsedMs: 2100, usage: { totalTokens: 10 } },
    ]);
    await t.trigger.start();
    await tick(0);
    expect(t.sent).toMatchObject([{ round: 2, message: 'Go on\n\nTidy up.', idempotencyKey: 'loopwright-round-e-2' }]);
  });

  it.each([
    ['unsupported_version', { v: 3 }],
    ['damaged_journal', { at: 'noon' }],
  ])('are refused as %s, and hold up no other session', async (code, change) => {
    const before = harness();
    await before.store.append(KEY, 0, [{ ...version1[0], ...change }]);
    await before.reply({ sessionId: 'other' });
    const t = await restart(before);
    await tick();
    expect(t.events).toMatchObject([{ ...S, type: 'trigger-error', error: { code } }, { type: 'message-sent' }]);
    await expect(t.reply()).rejects.toMatchObject({ code });
    for (const listing of [t.trigger.sessions(), readTriggerSessions(t.store)]) {
      expect((await all(listing)).sort((a, b) => a.sessionId.localeCompare(b.sessionId))).toMatchObject([
        { sessionId: 'other', phase: 'sent' },
        { ...S, phase: 'parked', reason: 'unreadable', detail: expect.stringContaining('journal of "s"') },
      ]);
    }
  });

  it("are no loop's sessions, hold no key from a reply, and can be forgotten", async () => {
    const t = harness();
    await t.reply({ text: 'I used sk-abcdefghijklmnop1234' });
    expect(await all(new ExecutionLoop({ model: scriptedModel([]), store: t.store }).sessions.list())).toEqual([]);
    expect(JSON.stringify(await t.store.load(KEY))).not.toContain('abcdefgh');
    await t.trigger.forget(S);
    expect(await all(t.trigger.sessions())).toEqual([]);
    expect(vi.getTimerCount()).toBe(0);
  });

  it.each([
    ['countdown', false],
    ['countdown', true],
    ['round', false],
    ['round', true],
  ])('lead to one send when writing a %s fails (landed: %s)', async (type, landed) => {
    const t = harness();
    const append = t.store.append.bind(t.store);
    let failed = false;
    t.store.append = async (id, length, entries) => {
      const fails = !failed && entries[0].type === type;
      failed ||= fails;
      if (!fails || landed) await append(id, length, entries);
      if (fails) throw new Error('connection lost');
    };
    await t.reply();
    await tick(3 * DELAY);
    expect(t.types()).toContain('trigger-error');
    expect(t.sent).toMatchObject([{ round: 1 }]);
  });
});

describe('replicas', () => {
  it("drop neither a reply nor a user's message on a stale view", async () => {
    const a = harness();
    const b = harness({ store: a.store });
    await a.reply({ text: 'DONE' });
    await b.trigger.userMessage(S);
    await a.rounds(1);
    expect(a.sent).toHaveLength(1);
    await a.reply();
    await b.trigger.userMessage(S);
    await tick();
    expect([...a.sent, ...b.sent]).toHaveLength(1);
  });

  it('send once when a shared scheduler wakes them all, early and again', async () => {
    const wakes = [];
    const scheduler = { start: (wake) => void wakes.push(wake), schedule: vi.fn(), close() {} };
    const wakeAll = () => Promise.all([...wakes, ...wakes].map((wake) => wake(S))).then(() => tick());
    const a = harness({ scheduler });
    const b = harness({ scheduler, store: a.store });
    await b.trigger.start();
    await a.reply();
    expect(scheduler.schedule).toHaveBeenCalledWith(S, Date.now() + DELAY);
    await wakeAll();
    expect([...a.sent, ...b.sent]).toEqual([]);
    await wakeAll();
    await wakeAll();
    expect([...a.sent, ...b.sent]).toHaveLength(1);
  });

  it.each(['deciding', 'stopped', 'sent'])('take over from one that goes away while a session is %s', async (phase) => {
    const wakes = [];
    const deliver = (session) => wakes[0](session).catch(() => wakes[1](session));
    const schedule = (session, dueAt) => void setTimeout(deliver, dueAt - Date.now(), session);
    const scheduler = { start: (wake) => void wakes.push(wake), schedule, close() {} };
    const slow = roundCondition('slow', () => phase === 'deciding' && new Promise(() => {}));
    const a = harness({ scheduler, stopWhen: [slow] });
    const b = harness({ scheduler, store: a.store, unanswered: 'resend' });
    await a.trigger.start();
    await b.trigger.start();
    if (phase === 'stopped') a.stopped.add('reviewer');
    void a.reply();
    await tick();
    expect(await b.status()).toMatchObject({ phase });
    await a.trigger.close();
    await tick(3_600_000);
    expect(b.sent).toMatchObject([{ round: 1 }]);
  });

  it("leave alone each other's rounds when they start", async () => {
    const a = harness();
    await a.rounds(1);
    const b = harness({ store: a.store, scheduler: { start() {}, schedule() {}, close() {} } });
    await b.trigger.start();
    expect(await b.status()).toMatchObject({ phase: 'sent' });
  });

  it('keep every promise, in any order of events and restarts', async () => {
    const kind = fc.constantFrom(
      'answer',
      'answer',
      'answer',
      'repeat',
      'done',
      'user',
      'flag',
      'restart',
      'wait',
      'wait',
      'pause',
      'resume',
    );
    const action = fc.record({ kind, replica: fc.nat(1), ms: fc.constantFrom(undefined, 0, 700, DELAY) });
    const LIMIT = 4;
    const property = fc.asyncProperty(fc.array(action, { maxLength: 60, size: 'max' }), async (actions) => {
      const store = new MemoryCheckpointStore();
      const sent = [];
      const violations = [];
      const reports = [];
      let flag = false;
      const send = ({ idempotencyKey, message }) => {
        if (flag) violations.push('sent under the stop flag');
        sent.push({ idempotencyKey, message });
      };
      const options = {
        store,
        send,
        stopFlag: { isSet: () => flag },
        stopWhen: [maxRounds(LIMIT)],
        defaultMessage: () => crypto.randomUUID(),
      };
      const replicas = [harness(options), harness(options)];
      let users = 0;
      for (const [index, { kind, replica, ms }] of actions.entries()) {
        const { trigger, reply } = replicas[replica];
        if (kind === 'answer' || kind === 'done')
          reports.push({ replyId: `r${index}`, text: kind === 'done' ? 'DONE' : `${index}` });
        if (kind === 'answer' || kind === 'done' || (kind === 'repeat' && reports.length > 0))
          void reply(reports.at(-1));
        if (kind === 'user') void trigger.userMessage(S).then(() => users++);
        if (kind === 'pause' || kind === 'resume') void trigger[kind](S);
        if (kind === 'flag') flag = await tick(0).then(() => !flag);
        if (kind === 'restart') replicas[replica] = await restart(replicas[replica], options);
        if (ms !== undefined) await tick(ms);
      }
      await tick(0);
      flag = false;
      await tick(2 * DELAY);

      const records = await store.load(KEY);
      const count = (...types) => records.filter(({ type }) => types.includes(type)).length;
      const story = records.map(({ type }) => type).join(' ');
      const replyIds = records.flatMap(({ type, replyId }) => (type === 'reply' ? [replyId] : []));
      expect(violations).toEqual([]);
      expect(count('user')).toBe(users);
      expect(new Set(replyIds).size).toBe(replyIds.length);
      // A round goes out once, and again only as it was, under a record of its own.
      const keys = new Set(sent.map(({ idempotencyKey }) => idempotencyKey));
      expect(new Set(sent.map(({ message }) => message)).size).toBe(keys.size);
      expect(keys.size).toBeLessThanOrEqual(count('round'));
      expect(sent.length - keys.size).toBeLessThanOrEqual(count('resend'));
      expect(story).not.toMatch(/round(?:(?!reply|user).)* round/);
      expect(story).not.toMatch(/pause(?:(?!resume).)* (round|resend)/);
      for (const stretch of story.split(/user|resume/))
        expect(stretch.split('round').length - 1).toBeLessThanOrEqual(LIMIT);
      // No session is left with something to do and nobody to do it.
      const [one, other] = await Promise.all(replicas.map(({ status }) => status()));
      expect(one).toEqual(other);
      expect(['deciding', 'countdown', 'stopped']).not.toContain(one.phase);
      await Promise.all(replicas.map(({ trigger }) => trigger.close()));
      expect(vi.getTimerCount()).toBe(0);
    });
    await fc.assert(property, { seed: 20270102, numRuns: 100 });
  }, 120_000);
});

describe('at scale', () => {
  it('reads and writes no more in a late round than in an early one', async () => {
    const t = harness({ stopWhen: [maxRounds(Infinity), noProgress(Infinity)] });
    const load = vi.spyOn(t.store, 'load');
    const append = vi.spyOn(t.store, 'append');
    await t.rounds(500);
    expect(append).toHaveBeenCalledTimes(3 * 500);
    expect(Math.max(...load.mock.settledResults.map(({ value }) => value.length))).toBeLessThanOrEqual(1);
  }, 60_000);

  it('polls once an agent for 2,000 stopped sessions, and then resumes them all', async () => {
    let polls = 0;
    let set = true;
    // Fake timers take quadratic time over this many countdowns.
    const due = [];
    const scheduler = { start: vi.fn(), schedule: (session) => void due.push(session), cancel() {}, close() {} };
    const t = harness({ scheduler, stopFlag: { isSet: () => ++polls > 0 && set } });
    for (let n = 0; n < 2000; n++) await t.reply({ agentId: `agent${n % 2}`, sessionId: `s${n}` });
    polls = 0;
    await tick(3000);
    expect(polls).toBe(2 * 3);
    set = false;
    await tick(1000);
    const [wake] = scheduler.start.mock.calls[0];
    for (const session of due) await wake(session);
    await tick(0);
    expect(t.sent).toHaveLength(2000);
  }, 120_000);
});
