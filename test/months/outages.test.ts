import { AutonomousTrigger, MemoryCheckpointStore, RetryPolicy, timeoutMs } from 'loopwright';
import { replay } from 'loopwright/testing';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { httpError, sleep } from '../loop/support.js';
import { app, closing, drive, once, slowDown } from '../night/support.js';

const [MINUTE, HOUR] = [60_000, 3_600_000];
const tick = (ms) => vi.advanceTimersByTimeAsync(ms);
const jump = (ms) => vi.setSystemTime(Date.now() + ms);
const retry = { model: new RetryPolicy() };

beforeEach(() => {
  vi.useFakeTimers();
  // With jitter, a test might look at a run in the middle of an attempt.
  vi.spyOn(Math, 'random').mockReturnValue(0.5);
});
afterEach(() => void vi.useRealTimers().restoreAllMocks());

/** A script that fails for a time, and then answers. */
function downFor(ms, error = httpError(503), answer = 'DONE') {
  const until = performance.now() + ms;
  return () => (performance.now() < until ? error : answer);
}

describe('an outage', () => {
  test.for([
    httpError(503),
    httpError(529),
    httpError(429),
    Object.assign(new TypeError('fetch failed'), { cause: { code: 'ECONNREFUSED' } }),
  ])('(%s) is waited out by a driver, with growing waits and no failed round', async (error) => {
    const { boot, model, sessions } = app(downFor(50 * MINUTE, error), { retry });
    const settled = drive(boot()).run('s');
    await tick(10 * MINUTE);
    const early = model.requests.length;
    await tick(10 * MINUTE);
    expect(model.requests.length - early).toBeLessThan(early / 2);
    await tick(33 * MINUTE);
    expect(await settled).toMatchObject({ reason: 'stop_token', rounds: 1 });
    expect(await replay(await sessions.read('s'), {})).toMatchObject({ iterations: 1 });
  });

  test('parks the driver once it has lasted an hour, across a restart', async () => {
    const { boot, status } = app(downFor(Infinity), { retry });
    const first = drive(boot());
    void first.run('s', 'Work');
    await tick(40 * MINUTE);
    expect((await status()).ending).toMatchObject({ reason: 'outage', message: expect.stringContaining('503') });
    await first.close();
    const second = drive(boot());
    await second.start();
    await tick(19 * MINUTE);
    expect((await second.status('s')).last).toBeUndefined();
    await tick(2 * MINUTE);
    expect(await second.status('s')).toMatchObject({ phase: 'parked', reason: 'failed_rounds' });
  });

  test.for([false, true])(
    "uses up none of the run's time, however slowly the attempts fail (subagent: %s)",
    async (isChild) => {
      const down = downFor(30 * MINUTE);
      const model = async () => {
        await sleep(120_000);
        if (down() !== 'DONE') throw httpError(504);
        return { content: [{ type: 'text', text: 'Back' }], finish: 'stop' };
      };
      const slow = app([], { retry, model });
      const tools = { child: slow.boot().asTool() };
      const { boot, sessions, status } = isChild
        ? app(once({ call: 'child', input: { task: 'Help' } }), { tools })
        : slow;
      closing(boot().serve());
      await sessions.send('s', 'Hello');
      await tick(40 * MINUTE);
      expect((await status()).ending.status).toBe('completed');
    },
  );

  test("of a subagent's model pauses its parent", async () => {
    const child = app(downFor(5 * MINUTE), { retry }).boot();
    const script = once({ call: 'child', input: { task: 'Help' } });
    const { boot, sessions, status, prompt } = app(script, { tools: { child: child.asTool() } });
    closing(boot().serve());
    await sessions.send('s', 'Hello');
    await tick(4 * MINUTE);
    expect((await status()).ending.reason).toBe('outage');
    await tick(4 * MINUTE);
    expect([(await status()).ending.status, prompt()]).toEqual(['completed', expect.stringContaining('DONE')]);
  });

  test.for([
    ['a bad key', httpError(401), {}],
    ['an error that says nothing of a server', new Error('Oops'), {}],
    ['outageMs: 0', httpError(503), { outageMs: 0 }],
  ])('is not waited for with %s', async ([, error, options]) => {
    const { boot, sessions, status } = app(downFor(HOUR, error), { retry });
    closing(boot().serve(options));
    await sessions.send('s', 'Hello');
    await tick(5000);
    expect((await status()).ending.reason).toBe('model_error');
  });

  test('fails a run that nothing would take up again', async () => {
    const running = app(downFor(HOUR), { retry }).boot().run('Hello', { sessionId: 's' });
    await tick(5000);
    expect((await running).reason).toBe('model_error');
  });
});

describe('the clock', () => {
  const session = { agentId: 'main', sessionId: 's' };
  function open(options = {}) {
    const send = vi.fn();
    return {
      send,
      trigger: closing(new AutonomousTrigger({ send, defaultMessage: 'Go', delayMs: 10 * MINUTE, ...options })),
    };
  }

  test.for([-5 * HOUR, -MINUTE])('set back by %i ms does not stretch a countdown', async (ms) => {
    const { boot, model, sessions } = app(() => 'More to do');
    const loop = boot();
    drive(loop, { delayMs: 10 * MINUTE }).start();
    await loop.run('Work', { sessionId: 's' });
    await tick(5 * MINUTE);
    jump(ms);
    // Any post makes the driver look at the session again.
    await sessions.send('s', 'Later', { at: 9e12 });
    await tick(5 * MINUTE - 1000);
    expect(model.requests).toHaveLength(1);
    await tick(2000);
    expect(model.requests).toHaveLength(2);
  });

  test('set back before a restart costs one countdown at most', async () => {
    const store = new MemoryCheckpointStore();
    const first = open({ store });
    await first.trigger.agentEnded({ ...session, text: 'Hello' });
    await first.trigger.close();
    jump(-5 * HOUR);
    const { trigger, send } = open({ store });
    await trigger.start();
    await tick(10 * MINUTE + 1);
    expect(send).toHaveBeenCalledOnce();
  });

  test('set back does not stretch the wait for a rate limit', async () => {
    const { boot, sessions, status } = app([slowDown(600), 'Back'], { retry });
    closing(boot().serve());
    await sessions.send('s', 'Hello');
    await tick(MINUTE);
    jump(-5 * HOUR);
    await tick(9 * MINUTE + 1000);
    expect((await status()).ending.status).toBe('completed');
  });

  test('after a sleep ends a countdown, and a scheduled message, that are overdue', async () => {
    const { trigger, send } = open();
    await trigger.agentEnded({ ...session, text: 'Hello' });
    const { boot, sessions, model } = app(() => 'Good morning');
    closing(boot().serve());
    await sessions.send('s', 'Wake up', { at: Date.now() + 7 * HOUR });
    await tick(MINUTE);
    jump(8 * HOUR);
    await tick(2000);
    expect([send.mock.calls.length, model.requests.length]).toEqual([1, 1]);
  });

  test('after a sleep in the middle of a round parks nothing', async () => {
    const { trigger, send } = open({ replyTimeoutMs: 5 * MINUTE, stopWhen: [timeoutMs(HOUR)] });
    await trigger.resume(session);
    await tick(MINUTE);
    jump(8 * HOUR);
    await trigger.agentEnded({ ...session, text: 'On the side', aside: true });
    await tick(MINUTE);
    expect((await trigger.status(session)).phase).toBe('sent');
    await trigger.agentEnded({ ...session, text: 'Awake', replyId: send.mock.calls[0][0].idempotencyKey });
    expect(await trigger.status(session)).toMatchObject({ phase: 'countdown', elapsedMs: 2 * MINUTE });
  });
});
