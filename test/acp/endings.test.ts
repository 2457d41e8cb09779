import { driveLoop, maxCost } from 'loopwright';
import { acpAgent } from 'loopwright/acp';
import { expect, onTestFinished, test, vi } from 'vitest';
import { isAlive } from '../support/processes.js';
import { setUp } from './set-up.js';

test('nudges a stuck agent, then cancels it, and counts what it tells of its cost as it stops', async () => {
  const { run, loop, heard, signal } = setUp(async (turn) => {
    for (let step = 1; !turn.isCancelled; step++) {
      await turn.askAndRun('read', 'again');
      await Promise.race([turn.cancelled, turn.until(`go ${turn.nth}.${step}`)]);
    }
    await turn.cost(turn.nth);
  });
  // The agent thinks until the loop has judged its step.
  let [step, isTold] = [0, false];
  loop.on('nudge', () => {
    [step, isTold] = [0, true];
  });
  loop.on('observe', () => {
    isTold = false;
    setImmediate(() => isTold || signal(`go ${heard('prompt').length}.${++step}`));
  });
  expect(await run()).toMatchObject({ reason: 'stuck', usage: { costUsd: 2 } });
  expect(heard('prompt')[1]).toContain('You are repeating read');
  expect(heard('start').map(isAlive)).toEqual([false]);
});

test('the default limits leave room for a long turn', async () => {
  const { run } = setUp(async (turn) => {
    for (let step = 0; step < 300; step++) await turn.run('read', `file ${step}`, `text ${step}`);
  });
  expect(await run()).toMatchObject({ status: 'completed', iterations: 301 });
});

test('past its steps nothing is permitted, and calls that did not ask are still told of', async () => {
  const { run, heard } = setUp(
    async (turn) => {
      await turn.askAndRun('read', 'first');
      await turn.run('execute', 'unasked');
      await turn.askAndRun('read', 'second');
    },
    { maxSteps: 1 },
  );
  const result = await run();
  expect(result.reason).toBe('max_iterations');
  expect(heard('answer')).toEqual(['first: allow_once', 'second: cancelled']);
  expect(JSON.stringify(result.messages)).toContain('unasked');
});

test('the time limit cancels a turn, whose cost is still counted', async () => {
  const { run, loop } = setUp(async (turn) => {
    await turn.askAndRun('read', 'slow');
    await turn.cancelled;
    await turn.cost(2);
  });
  const now = performance.now.bind(performance);
  onTestFinished(() => vi.restoreAllMocks());
  loop.once('act', () => void vi.spyOn(performance, 'now').mockImplementation(() => now() + 3_600_000));
  expect(await run()).toMatchObject({ reason: 'timeout', usage: { costUsd: 2 } });
});

test('a stop kills an agent that heeds nothing, with all that it started', async () => {
  const { run, loop, agent, heard } = setUp(async (turn) => {
    process.on('SIGTERM', () => {});
    setInterval(() => {}, 1000);
    await turn.startDaemon();
    await turn.never;
  });
  const result = run();
  await expect.poll(() => heard('daemon')).toHaveLength(1);
  await loop.sessions.stop('s');
  expect((await result).reason).toBe('user_interrupted');
  await agent.close();
  expect([...heard('start'), ...heard('daemon')].map(isAlive)).toEqual([false, false]);
});

test('an agent that reports its cost as it goes is refused the call after its budget', async () => {
  const { loop, heard } = setUp(async (turn) => {
    for (let step = 1; !turn.isCancelled; step++) {
      await turn.cost(step);
      await turn.askAndRun('read', `file ${step}`);
    }
  });
  const driver = driveLoop(loop, { defaultMessage: 'Work', delayMs: 0, stopWhen: [maxCost(3)] });
  expect(await driver.run('s')).toMatchObject({ reason: 'max_cost', usage: { costUsd: 3 } });
  await driver.close();
  expect(heard('answer').filter((answer) => answer.includes('allow'))).toHaveLength(2);
});

test('the calls before the cost that spends the budget are recorded as they happened', async () => {
  const { loop } = setUp(async (turn) => {
    for (let step = 0; step < 20; step++) await turn.run('edit', `file ${step}`, `text ${step}`);
    await turn.cost(3);
  });
  const statuses = [];
  loop.on('observe', ({ status }) => statuses.push(status));
  const driver = driveLoop(loop, { defaultMessage: 'Work', delayMs: 0, stopWhen: [maxCost(3)] });
  expect(await driver.run('s')).toMatchObject({ reason: 'max_cost', usage: { costUsd: 3 } });
  await driver.close();
  expect(statuses).toEqual(Array(20).fill('ok'));
});

test('a cost is stored as it comes, and ends a turn that it takes past the budget', async () => {
  const { loop, signal } = setUp(async (turn) => {
    await turn.cost(1);
    await turn.until('stored');
    await turn.cost(3);
    await turn.cancelled;
  });
  const driver = driveLoop(loop, { defaultMessage: 'Work', delayMs: 0, stopWhen: [maxCost(3)] });
  const status = driver.run('s');
  await expect.poll(async () => (await loop.sessions.status('s'))?.usage.costUsd).toBe(1);
  signal('stored');
  expect(await status).toMatchObject({ reason: 'max_cost', usage: { costUsd: 3 } });
  await driver.close();
});

test.for([
  ['none', async () => {}],
  ['zero', (turn) => turn.cost(0)],
  ['in another currency', (turn) => turn.cost(1, 'EUR')],
])('a money limit parks an agent whose cost is %s', async ([, script]) => {
  const { loop } = setUp(script);
  const driver = driveLoop(loop, { defaultMessage: 'Work', delayMs: 0, stopWhen: [maxCost(3)] });
  expect(await driver.run('s')).toMatchObject({ reason: 'max_cost', rounds: 1 });
  await driver.close();
});

const RESET = Math.ceil(Date.now() / 1000) + 7200;
const failing = (...args) => `(turn) => { throw turn.error(...${JSON.stringify(args)}); }`;

test.for([
  ['a time in its words', failing(-32603, `Internal error: Claude AI usage limit reached|${RESET}`)],
  ['a time in its data', failing(-32603, 'Internal error', { type: 'usage_limit_reached', resets_at: RESET })],
  ['a time in an answer', `(turn) => turn.say('Claude AI usage limit reached|${RESET}')`],
])('a usage limit with %s pauses until then', async ([, script]) => {
  const { reason, resumeAt } = await setUp(script).run();
  expect(reason).toBe('rate_limited');
  expect(resumeAt / 1000).toBeCloseTo(RESET, -1);
});

test.for([
  failing(429, 'Try again later'),
  failing(-32603, 'Internal error', { message: "You've hit your usage limit. Try again at 3:05 PM." }),
  failing(-32603, 'Internal error: Your credit balance is too low'),
  `(turn) => turn.say("You've hit your session limit · resets 10pm (Europe/Paris)")`,
])('a usage limit with no time pauses too: %s', async (script) => {
  expect((await setUp(script).run()).reason).toBe('rate_limited');
});

test('an answer about limits is an answer', async () => {
  expect((await setUp((turn) => turn.say('Rate limit middleware added')).run()).status).toBe('completed');
});

test('after a usage limit the round goes on, with its cost and a recap', async () => {
  const { loop, heard } = setUp(async (turn) => {
    await turn.cost(1);
    if (turn.nth > 1) return turn.say('DONE');
    await turn.run('edit', 'half of it');
    throw turn.error(429, 'Please try again in 20ms');
  });
  const driver = driveLoop(loop, { defaultMessage: 'Work', delayMs: 0 });
  expect(await driver.run('s')).toMatchObject({ reason: 'stop_token', rounds: 1, usage: { costUsd: 2 } });
  await driver.close();
  expect(heard('prompt')[1]).toMatch(/^Work.*half of it/s);
});

test('an error with no status is an outage once the agent has worked, and a failure until then', async () => {
  const { loop } = setUp(async (turn) => {
    if (turn.nth === 2) return turn.say('Some work');
    if (turn.nth === 4) return turn.say('DONE');
    await turn.say('Sorry');
    throw turn.error(-32603, 'Internal error');
  });
  const driver = driveLoop(loop, { defaultMessage: 'Work', delayMs: 0 });
  expect(await driver.run('s')).toMatchObject({ reason: 'stop_token', rounds: 3 });
  await driver.close();
  const endings = (await loop.sessions.read('s')).entries.flatMap(({ ending }) => ending ?? []);
  expect(endings.map(({ reason }) => reason)).toEqual([
    'model_error',
    'agent_declares_done',
    'outage',
    'agent_declares_done',
  ]);
  expect(endings[2].message).toBe('Internal error. The agent had said: Sorry');
});

test('a crash fails the run, keeps what was said, and stores nothing of stderr', async () => {
  const { run, loop } = setUp(async (turn) => {
    await turn.say('So far');
    console.error('Bad key hunter');
    process.exit(3);
  });
  const { reason, error } = await run();
  expect(reason).toBe('model_error');
  expect(error.message).toBe('The agent ended (exit code 3) in the middle of its turn. The agent had said: So far');
  expect(error.stderr).toContain('Bad key hunter');
  const stored = JSON.stringify((await loop.sessions.read('s')).entries);
  expect(stored).toContain('So far');
  expect(stored).not.toContain('hunter');
});

test.for([
  [{ command: ['no-such-agent'] }, 'could not be started: spawn no-such-agent ENOENT'],
  [{ command: 'true', dir: 'no-such-folder' }, 'no-such-folder'],
  [{ command: 'cat /dev/zero' }, 'byte limit'],
  [{ command: 'exec yes <&-' }, 'before it had opened a session'],
  [{ command: 'echo Usage: agent; exit 2' }, 'ended (exit code 2) before it had opened a session'],
])('%j fails with its cause', async ([options, message]) => {
  const agent = acpAgent(options);
  expect((await agent.loop.run('Work')).error.message).toContain(message);
  await agent.close();
});

test('an agent that is not logged in, or refuses, fails', async () => {
  expect((await setUp(failing(-32000, 'Authentication required')).run()).error.message).toContain('logged in');
  expect((await setUp(() => 'refusal').run()).reason).toBe('refused');
});
