import { maxRounds, maxTokens, tool } from 'loopwright';
import { PostgresStopFlag } from 'loopwright/postgres';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { usePostgres } from './support/database.ts';
import { echo, partsOn, slowTool, userTexts } from './support/set-up.ts';

const createDatabase = usePostgres();
const setUp = async (options) => partsOn(await createDatabase(), options);
const rounds = { defaultMessage: ({ round }) => `round ${round}`, delayMs: 20, stopWhen: [maxRounds(3)] };
const THREE = ['round 1', 'round 2', 'round 3'];
const counting = () => {
  let count = 0;
  return scriptedModel(() => `Did step ${++count}`);
};

test('replicas run each round once, on their own queue', async () => {
  const model = counting();
  const { newWorker, startWorker, newLoop, sessions, errors } = await setUp({ model });
  await startWorker({ loop: newLoop({ model: scriptedModel([]) }) });
  const drivers = [0, 1, 2].map(() => newWorker({ queue: 'night' }).drive(rounds));
  for (const driver of drivers) driver.on('trigger-error', ({ error }) => errors.push(error));
  await Promise.all(drivers.map((driver) => driver.start()));
  const ids = Array.from({ length: 9 }, (_, n) => `s${n}`);
  const statuses = await Promise.all(ids.map((id, n) => drivers[n % 3].run(id, 'begin')));
  expect(statuses.map(({ reason }) => reason)).toEqual(ids.map(() => 'max_rounds'));
  for (const id of ids) {
    const session = await sessions.read(id);
    expect(userTexts(session)).toEqual(['begin', ...THREE]);
    const routes = session.entries.filter(({ type }) => type === 'message').map(({ route }) => route);
    expect(routes).toEqual(Array(4).fill({ agentId: 'night', queue: 'night' }));
  }
  expect([model.requests.length, errors]).toEqual([36, []]);
});

test("a client's message begins the rounds, and a session that is not driven is served without any", async () => {
  const { newWorker, client, sessions } = await setUp({ model: counting() });
  const driver = newWorker().drive({
    ...rounds,
    agentId: (sessionId) => (sessionId === 'driven' ? 'main' : undefined),
  });
  await driver.start();
  for (const sessionId of ['plain', 'driven']) await client.result(await client.submit('begin', { sessionId }));
  expect((await driver.settled('driven')).reason).toBe('max_rounds');
  expect(userTexts(await sessions.read('driven'))).toEqual(['begin', ...THREE]);
  expect(userTexts(await sessions.read('plain'))).toEqual(['begin']);
});

test('the budget holds inside a round, and rounds go on at once, on a worker that has no driver', async () => {
  const { slow, started, release } = slowTool();
  let calls = 0;
  const spender = async () => ({
    content: [
      ++calls < 3 ? { type: 'text', text: `Step ${calls}` } : { type: 'tool-call', name: 'step', input: { calls } },
    ],
    finish: calls < 3 ? 'stop' : 'tool-calls',
    usage: { inputTokens: 100, outputTokens: 0 },
  });
  const { newWorker, startWorker, newLoop, client } = await setUp({
    model: spender,
    tools: { step: tool({ input: { type: 'object' }, execute: ({ calls }) => calls }) },
  });
  // The driver's own worker has one slot, which stays taken.
  const driver = newWorker({
    concurrency: 1,
    loop: newLoop({ model: scriptedModel([{ call: 'slow' }, 'ok']), tools: { slow } }),
  }).drive({
    ...rounds,
    agentId: (sessionId) => (sessionId === 's' ? 'main' : undefined),
    stopWhen: [maxTokens(500)],
    replyTimeoutMs: 3_600_000,
  });
  await driver.start();
  await client.submit('block');
  await started();
  await startWorker();
  await driver.resume('s');
  await expect.poll(() => driver.status('s')).toMatchObject({ phase: 'parked', reason: 'max_tokens' });
  expect(calls).toBe(5);
  release();
});

test("the drivers of two queues leave each other's sessions alone", async () => {
  const { newWorker, newLoop, sessions } = await setUp({ model: counting() });
  const worker = newWorker({ queue: 'a' });
  await worker.drive(rounds).resume('s');
  await expect.poll(() => sessions.read('s')).toBeDefined();
  await worker.close();
  const other = newWorker({ queue: 'b', loop: newLoop({ model: scriptedModel([]) }) }).drive(rounds);
  await other.start();
  expect(await Array.fromAsync(other.sessions())).toEqual([]);
  expect((await sessions.read('s')).entries.filter(({ route }) => route?.queue === 'b')).toEqual([]);
});

test('the stop flag in Postgres holds the rounds', async () => {
  const { newWorker, pool, sessions } = await setUp({ model: counting() });
  const flag = new PostgresStopFlag(pool);
  await flag.set('main');
  const driver = newWorker().drive(rounds);
  const running = driver.run('s', 'begin');
  await expect.poll(async () => (await driver.status('s')).phase).toBe('stopped');
  expect(userTexts(await sessions.read('s'))).toEqual(['begin']);
  await flag.clear('main');
  expect((await running).reason).toBe('max_rounds');
});

test('closing the driver ends the rounds and not the worker, which can be driven again', async () => {
  const { slow, started, release } = slowTool();
  const model = scriptedModel([{ call: 'slow' }, 'First', 'Served', 'Second', 'Third']);
  const { newWorker, client, sessions } = await setUp({ model, tools: { slow } });
  const worker = newWorker();
  const driver = worker.drive(rounds);
  expect(() => worker.drive(rounds)).toThrow('the worker has a driver');
  const running = driver.run('s');
  await started();
  await driver.close();
  await running;
  release();
  expect((await client.result({ sessionId: 's' })).output).toBe('First');
  expect((await client.result(await client.submit('other'))).output).toBe('Served');
  expect(userTexts(await sessions.read('s'))).toEqual(['round 1']);

  expect((await worker.drive(rounds).run('s')).reason).toBe('max_rounds');
  expect(userTexts(await sessions.read('s'))).toEqual(THREE);
});

test('closing the worker closes its driver, and another replica finishes the round and the rest', async () => {
  const { slow, execute, started, release } = slowTool();
  const model = scriptedModel([{ call: 'slow' }, 'First', 'Second', 'Third']);
  const { newWorker, sessions } = await setUp({ model, tools: { slow } });
  const worker = newWorker();
  const first = worker.drive(rounds);
  const running = first.run('s');
  await started();
  const second = newWorker().drive(rounds);
  await second.start();
  const closed = worker.close();
  release();
  await Promise.all([closed, running]);
  await expect(first.start()).rejects.toThrow('closed');
  expect(() => worker.drive(rounds)).toThrow('closed');
  expect((await second.settled('s')).reason).toBe('max_rounds');
  expect(userTexts(await sessions.read('s'))).toEqual(THREE);
  expect(execute).toHaveBeenCalledOnce();
});

test('a context is refused, since the runs get that of the worker', async () => {
  const { newWorker } = await setUp({ model: echo() });
  expect(() => newWorker().drive({ ...rounds, context: {} })).toThrow("runs get the worker's context");
});
