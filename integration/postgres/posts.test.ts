import { tool } from 'loopwright';
import { PostgresCheckpointStore } from 'loopwright/postgres';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test, vi } from 'vitest';
import { usePostgres } from './support/database.ts';
import { echo, partsOn, rateLimit, slowTool, userTexts } from './support/set-up.ts';

const createDatabase = usePostgres();
const setUp = async (options) => partsOn(await createDatabase(), options);
const HOUR_MS = 3_600_000;
const answerOf = async (client, sessionId, sending) => (await client.result({ sessionId, ...(await sending) })).output;

describe('posts without a client', () => {
  test("a decision made while no worker is up reaches the session's queue, and no other", async () => {
    const pay = tool({ needsApproval: true, execute: (_, { context }) => context });
    const { newClient, startWorker, sessions, pool } = await setUp({
      model: scriptedModel([{ call: 'pay' }, 'done']),
      tools: { pay },
    });
    const client = newClient({ queue: 'billing' });
    const worker = await startWorker({ queue: 'billing' });
    const run = await client.submit('pay');
    const { pending } = await client.result(run);
    await worker.close();
    await sessions.decide(run.sessionId, pending[0].callId, true);
    await startWorker({ context: () => 'default' });
    await startWorker({ queue: 'billing', context: () => 'billing' });
    expect((await client.result(run)).messages[2].output).toBe('billing');
    await expect.poll(() => Array.fromAsync(new PostgresCheckpointStore(pool).posted())).toEqual([]);
  });

  test("a stop from another queue's client reaches the session's own", async () => {
    const { client, newClient, startWorker, sessions } = await setUp({ model: scriptedModel([rateLimit(3600)]) });
    await Promise.all([startWorker(), startWorker({ queue: 'billing' })]);
    const run = await newClient({ queue: 'billing' }).submit('go');
    await expect.poll(async () => (await sessions.status(run.sessionId)).ending?.reason).toBe('rate_limited');
    expect((await client.result(await client.stop(run))).reason).toBe('user_interrupted');
  });

  test('a new session goes to the default queue, and stays there when the agent changes', async () => {
    const { client, startWorker, newLoop, sessions } = await setUp({ model: echo() });
    await startWorker({ queue: 'other', loop: newLoop({ model: scriptedModel(() => 'other') }) });
    const sending = sessions.send('s', 'one');
    const worker = await startWorker();
    expect(await answerOf(client, 's', sending)).toBe('re: one');
    await worker.close();
    await startWorker({ loop: newLoop({ system: 'Changed' }) });
    expect(await answerOf(client, 's', sessions.send('s', 'two'))).toBe('re: two');
  });

  test('a session that has run elsewhere goes to the workers of its agent, by name or by definition', async () => {
    const { client, startWorker, newLoop, sessions } = await setUp({ model: echo() });
    const agents = { named: { name: 'desk' }, same: { system: 'Same' }, foreign: { system: 'Foreign' } };
    for (const [sessionId, agent] of Object.entries(agents)) await newLoop(agent).run('one', { sessionId });
    await startWorker();
    await startWorker({ queue: 'a', loop: newLoop({ name: 'desk', system: 'New', model: scriptedModel(() => 'a') }) });
    await startWorker({ queue: 'b', loop: newLoop({ system: 'Same', model: scriptedModel(() => 'b') }) });
    await sessions.send('foreign', 'two');
    expect(await answerOf(client, 'named', sessions.send('named', 'two'))).toBe('a');
    expect(await answerOf(client, 'same', sessions.send('same', 'two'))).toBe('b');
    expect(await answerOf(client, 'new', newLoop({ name: 'desk' }).sessions.send('new', 'one'))).toBe('a');
    expect(await answerOf(client, 'last', sessions.send('last', 'one'))).toBe('re: one');
    expect((await sessions.status('foreign')).queued).toMatchObject([{ text: 'two' }]);
  });

  test('a message steers a live run, and a stop ends it', async () => {
    const { slow, started } = slowTool();
    const { client, startWorker, sessions } = await setUp({
      model: scriptedModel([{ call: 'slow' }]),
      tools: { slow },
    });
    await startWorker();
    const run = await client.submit('go');
    await started();
    await sessions.send(run.sessionId, 'and this');
    await sessions.stop(run.sessionId);
    const result = await client.result(run);
    expect([result.reason, userTexts(result)]).toEqual(['user_interrupted', ['go', 'and this']]);
  });

  test('a message for later holds back none for now, and keeps its time', async () => {
    const { client, startWorker, sessions, pool } = await setUp({ model: echo() });
    await startWorker();
    const timers = async () =>
      (await pool.query(`select from loopwright_jobs.job where start_after > now() + interval '50 minutes'`)).rowCount;
    await sessions.send('s', 'later', { at: Date.now() + HOUR_MS });
    await expect.poll(timers).toBe(1);
    expect(await answerOf(client, 's', sessions.send('s', 'soon', { at: Date.now() + 1500 }))).toBe('re: soon');
    expect(await answerOf(client, 's', client.submit('now', { sessionId: 's' }))).toBe('re: now');
    await expect.poll(timers).toBe(1);
  });
});

describe('waits', () => {
  test('a result comes for a run that needs an answer, which can be given before it expires', async () => {
    const ask = tool({ execute: (_, call) => call.wait({ expiresAt: Date.now() + HOUR_MS }) });
    const { client, startWorker, sessions } = await setUp({
      model: scriptedModel([{ call: 'ask' }, 'ok']),
      tools: { ask },
    });
    await startWorker();
    const run = await client.submit('go');
    const { reason, pending } = await client.result(run);
    expect(reason).toBe('waiting');
    await expect(client.approve(run, { [pending[0].callId]: true })).rejects.toThrow('did not ask about');
    await sessions.resolve(run.sessionId, pending[0].callId, { output: 'Blue' });
    expect((await client.result(run)).messages[2].output).toBe('Blue');
  });

  test('a run that only sleeps frees its slot, and its result waits for it', async () => {
    const nap = tool({ execute: (_, call) => call.wait({ expiresAt: Date.now() + 3000, onExpiry: { output: 'Up' } }) });
    const model = scriptedModel([{ call: 'nap' }, 'meanwhile', 'rested']);
    const { client, startWorker } = await setUp({ model, tools: { nap } });
    const runs = [await client.submit('nap'), await client.submit('other')];
    await startWorker({ concurrency: 1 });
    expect(await Promise.all(runs.map(async (run) => (await client.result(run)).output))).toEqual([
      'rested',
      'meanwhile',
    ]);
  });
});

describe('subagents', () => {
  test.for(['client', 'sessions'])("a child's call is approved through the %s, and runs once", async (through) => {
    const execute = vi.fn(() => 'paid');
    const { client, startWorker, newLoop, sessions } = await setUp({ model: echo() });
    const tools = { pay: tool({ needsApproval: true, execute }) };
    const clerk = newLoop({ model: scriptedModel([{ call: 'pay' }, 'Paid']), tools }).asTool({ description: 'Pays' });
    const model = scriptedModel([{ call: 'clerk', input: { task: 'Pay' } }, 'done']);
    const start = () => startWorker({ loop: newLoop({ model, tools: { clerk } }) });
    const worker = await start();
    const run = await client.submit('go');
    const { pending } = await client.result(run);
    expect(pending).toMatchObject([{ name: 'pay' }]);
    await worker.close();

    const [{ callId }] = pending;
    await (through === 'client'
      ? client.approve(run, { [callId]: true })
      : sessions.decide(run.sessionId, callId, true));
    await start();
    expect((await client.result(run)).output).toBe('done');
    expect(await client.approve(run, { [callId]: false })).toEqual(run);
    expect(execute).toHaveBeenCalledOnce();
  });
});
