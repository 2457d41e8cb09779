import { setTimeout as sleep } from 'node:timers/promises';
import { ExecutionLoop, LoopwrightError, tool } from 'loopwright';
import { PostgresCheckpointStore } from 'loopwright/postgres';
import { scriptedModel } from 'loopwright/testing';
import pg from 'pg';
import { PgBoss } from 'pg-boss';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { usePostgres } from './support/database.ts';
import { echo, noWaiting, partsOn, rateLimit, slowTool, userTexts } from './support/set-up.ts';

const createDatabase = usePostgres();
const setUp = async (...options) => partsOn(await createDatabase(), ...options);

describe('messages', () => {
  test('a result is what the loop would have returned, for any text and ids', async () => {
    const { client, startWorker, errors, sessions } = await setUp({ model: echo() });
    await startWorker();
    const ids = { sessionId: `$loopwright/\0\ud800'${'x'.repeat(9000)}`, messageId: '\0\udc00' };
    expect(await client.submit('a\0b', ids)).toEqual(ids);
    expect(await client.result(ids)).toEqual(await new ExecutionLoop({ model: echo() }).run('a\0b', ids));
    expect(await Array.fromAsync(sessions.list())).toEqual([ids.sessionId]);
    expect(errors).toEqual([]);
  });

  test('they run in the order of submission, each once, on any worker', async () => {
    const model = echo();
    const { client, newClient, startWorker } = await setUp({ model });
    await Promise.all([startWorker(), startWorker()]);
    const texts = Array.from({ length: 12 }, (_, n) => `m${n}`);
    const submit = (from) => Promise.all(texts.map((text) => from.submit(text, { sessionId: 's', messageId: text })));
    const runs = await submit(client);
    await submit(newClient());
    const results = await Promise.all(runs.map((run) => client.result(run)));
    expect(results.map(({ output }) => output)).toEqual(texts.map((text) => `re: ${text}`));
    expect(results.map(userTexts)).toEqual(texts.map((_, n) => texts.slice(0, n + 1)));
    expect(model.requests).toHaveLength(12);
  });

  test('a result and the memory of its message outlast the job', async () => {
    const model = echo();
    const { client, startWorker, pool } = await setUp({ model });
    await startWorker();
    const run = await client.submit('one');
    await client.result(run);
    await client.result(await client.submit('two', { sessionId: run.sessionId }));
    await pool.query('delete from loopwright_jobs.job');
    expect((await client.result(run)).output).toBe('re: one');
    expect((await client.result(await client.submit('one', run))).output).toBe('re: one');
    expect((await client.result({ sessionId: run.sessionId })).output).toBe('re: two');
    expect(model.requests).toHaveLength(2);
  });

  test('a worker fills its slots, and never has more runs than that', async () => {
    let [running, most] = [0, 0];
    const full = Promise.withResolvers();
    const model = scriptedModel(async ({ messages }) => {
      most = Math.max(most, ++running);
      if (running === 3) full.resolve();
      await full.promise;
      await sleep(messages[0].content[0].text.length);
      running--;
      return 'ok';
    });
    const { client, startWorker } = await setUp({ model });
    await startWorker({ concurrency: 3 });
    const ask = async (n) => client.result(await client.submit('x'.repeat(1 + ((n * 7) % 40))));
    const results = await Promise.all(Array.from({ length: 60 }, (_, n) => ask(n)));
    expect([results.filter(({ output }) => output === 'ok').length, most]).toEqual([60, 3]);
  });

  test('a failed run does not hold up the next', async () => {
    const refusal = Object.assign(new Error('Bad key'), { status: 401 });
    const { client, startWorker } = await setUp({ model: scriptedModel([refusal, 'fine']) });
    await startWorker();
    const first = await client.submit('one', { sessionId: 's' });
    const second = await client.submit('two', { sessionId: 's' });
    expect(await client.result(first)).toMatchObject({ reason: 'model_error', error: { message: 'Bad key' } });
    expect((await client.result(second)).output).toBe('fine');
  });

  test('an answer is parsed by the output schema', async () => {
    const output = { type: 'object', properties: { n: { type: 'number' } } };
    const { client, startWorker } = await setUp({ model: scriptedModel(['{"n":1}']), output }, { output });
    await startWorker();
    expect((await client.result(await client.submit('go'))).output).toEqual({ n: 1 });
  });

  test('queues keep agents apart', async () => {
    const { client, newClient, startWorker, pool } = await setUp({ model: echo() });
    const loop = new ExecutionLoop({ model: scriptedModel(['other']), store: new PostgresCheckpointStore(pool) });
    await startWorker({ queue: 'other', loop });
    const waiting = await client.submit('mine');
    const other = newClient({ queue: 'other' });
    expect((await other.result(await other.submit('go'))).output).toBe('other');
    await startWorker();
    expect((await client.result(waiting)).output).toBe('re: mine');
  });

  test('the context comes from the worker, which waits until it can be had', async () => {
    const whoami = tool({ execute: (_, { context }) => context });
    const { client, startWorker, errors } = await setUp({
      model: scriptedModel([{ call: 'whoami' }, 'ok']),
      tools: { whoami },
    });
    const down = new LoopwrightError('damaged_journal', 'Another session cannot be read');
    await startWorker({ context: vi.fn(async (run) => ({ run })).mockRejectedValueOnce(down) });
    const run = await client.submit('go');
    expect((await client.result(run)).messages[2].output).toEqual({ run });
    expect(errors).toEqual([down]);
  });

  test('a rate-limited run is resumed at its time, before the next message', async () => {
    const times = [];
    const timed = (step) => () => times.push(Date.now()) && step;
    const model = scriptedModel([timed(rateLimit(2)), timed('first'), 'second']);
    const { client, startWorker } = await setUp({ model, retry: noWaiting });
    await startWorker();
    const runs = [await client.submit('one', { sessionId: 's' }), await client.submit('two', { sessionId: 's' })];
    expect(await Promise.all(runs.map(async (run) => (await client.result(run)).output))).toEqual(['first', 'second']);
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(2000);
  });

  test('a closing worker finishes its tool, and hands the run on before the next message', async () => {
    const { slow, started, release } = slowTool();
    const model = scriptedModel([{ call: 'slow' }, 'first', 'second']);
    const { client, startWorker, sessions } = await setUp({ model, tools: { slow } });
    const worker = await startWorker();
    const runs = [await client.submit('one', { sessionId: 's' }), await client.submit('two', { sessionId: 's' })];
    await started();
    const closed = worker.close();
    release();
    await closed;
    expect((await sessions.read('s')).ending).toEqual({ status: 'paused', reason: 'suspended' });
    await startWorker();
    const [first, second] = await Promise.all(runs.map((run) => client.result(run)));
    expect([first.messages[2].status, first.output, second.output]).toEqual(['ok', 'first', 'second']);
  });

  test('a run and a wait outlast a restart of the server', async () => {
    const { slow, execute, started, release } = slowTool();
    const { client, startWorker, disrupt } = await setUp({
      model: scriptedModel([{ call: 'slow' }, 'done']),
      tools: { slow },
    });
    await startWorker();
    const result = client.result(await client.submit('go'));
    await started();
    await disrupt();
    release();
    expect((await result).output).toBe('done');
    expect(execute).toHaveBeenCalledOnce();
  });

  test('deleting a session ends its run, which does not begin again', async () => {
    const { slow, execute, started, release } = slowTool();
    const model = scriptedModel(() => ({ call: 'slow' }));
    const { client, startWorker, sessions } = await setUp({ model, tools: { slow } });
    await startWorker();
    const run = await client.submit('go');
    await started();
    await sessions.delete(run.sessionId);
    release();
    await expect(client.result(run)).rejects.toMatchObject({ code: 'unknown_session' });
    expect(execute).toHaveBeenCalledOnce();
  });

  test('a damaged journal is reported, and not tried for ever', async () => {
    const { client, startWorker, pool, errors } = await setUp({ model: echo() });
    const run = await client.submit('go', { sessionId: 's' });
    const store = new PostgresCheckpointStore(pool);
    await store.append('s', 1, [{ ...(await store.load('s'))[0], type: 'nonsense' }]);
    await startWorker();
    await expect(client.result(run)).rejects.toMatchObject({ code: 'damaged_journal' });
    await expect(client.submit('more', { sessionId: 's' })).rejects.toMatchObject({ code: 'damaged_journal' });
    await expect
      .poll(async () => (await pool.query('select state from loopwright_jobs.job')).rows)
      .toEqual([{ state: 'completed' }]);
    expect(errors).toMatchObject([{ code: 'damaged_journal' }]);
  });

  test('a history replaces that of the session, and an id is not taken for other words', async () => {
    const { client, startWorker } = await setUp({ model: echo() });
    await startWorker();
    const first = await client.submit('one', { sessionId: 's' });
    const messages = [{ role: 'user', content: [{ type: 'text', text: 'earlier' }] }];
    const second = await client.submit('two', { sessionId: 's', messages });
    expect(userTexts(await client.result(second))).toEqual(['earlier', 'two']);
    await expect(client.submit('other words', first)).rejects.toThrow('another message with the id');
  });

  test('a message whose job could not be stored runs all the same, and once if it is submitted again', async () => {
    const model = echo();
    const { client, newClient, startWorker } = await setUp({ model });
    class NoJobs extends PgBoss {
      insert = () => Promise.reject(new Error('Gone'));
    }
    const run = { sessionId: 's', messageId: 'm' };
    await expect(newClient({ PgBoss: NoJobs }).submit('go', run)).rejects.toThrow('Gone');
    await startWorker();
    expect((await client.result(run)).output).toBe('re: go');
    expect((await client.result(await client.submit('go', run))).output).toBe('re: go');
    expect(model.requests).toHaveLength(1);
  });

  test('a worker listens for its signals, and only until it is closed', async () => {
    const { startWorker } = await setUp({ model: echo() });
    const counts = () => ['SIGTERM', 'SIGINT'].map((signal) => process.listenerCount(signal));
    const before = counts();
    await startWorker({ signals: [] });
    expect(counts()).toEqual(before);
    const workers = [await startWorker(), await startWorker()];
    await workers[0].close();
    expect(counts()).toEqual(before.map((count) => count + 1));
    await workers[1].close();
    expect(counts()).toEqual(before);
  });

  test('a job of a newer format is refused by name, and kept', async () => {
    const { client, startWorker, pool, errors } = await setUp({ model: echo() });
    const run = await client.submit('go');
    const setVersion = (v) => pool.query('update loopwright_jobs.job set data = data || $1', [{ v }]);
    await setVersion(2);
    const worker = await startWorker();
    await expect.poll(() => errors[0]?.message).toContain('A job has format version 2');
    await worker.close();
    await setVersion(1);
    await startWorker();
    expect((await client.result(run)).output).toBe('re: go');
  });
});

describe('approval', () => {
  async function paused(...rest) {
    const execute = vi.fn(() => 'paid');
    const calls = [1, 2].map((n) => ({ call: 'pay', input: { n } }));
    const model = scriptedModel([{ calls }, ...rest]);
    const input = { type: 'object' };
    const parts = await setUp({
      model,
      tools: { pay: tool({ input, needsApproval: true, execute }) },
      retry: noWaiting,
    });
    await parts.startWorker();
    const run = await parts.client.submit('pay');
    const { pending } = await parts.client.result(run);
    expect(pending).toMatchObject([{ input: { n: 1 } }, { input: { n: 2 } }]);
    const [c1, c2] = pending.map(({ callId }) => callId);
    return { ...parts, run, execute, c1, c2 };
  }

  test('another client decides, call by call, and the first decision stands', async () => {
    const { client, newClient, run, execute, c1, c2 } = await paused('done');
    const other = newClient();
    await other.approve(run, { [c1]: true });
    await other.approve(run, { [c1]: false });
    expect(await client.result(run)).toMatchObject({ reason: 'approval', pending: [{ callId: c2 }] });
    await other.approve({ sessionId: run.sessionId }, { [c2]: { deny: 'Too much' } });
    const { output, messages } = await client.result(run);
    expect([output, messages[2].status, messages[3].status]).toEqual(['done', 'ok', 'denied']);
    expect(execute).toHaveBeenCalledOnce();
  });

  test('a call can be approved with another input', async () => {
    const { client, run, execute, c1, c2 } = await paused('done');
    expect((await client.result(await client.approve(run, { [c1]: { input: { n: 7 } }, [c2]: false }))).output).toBe(
      'done',
    );
    expect(execute.mock.calls.map(([input]) => input)).toEqual([{ n: 7 }]);
  });

  test('an approved run waits out a rate limit', async () => {
    const { client, run, c1, c2 } = await paused(rateLimit(1), 'done');
    expect((await client.result(await client.approve(run, { [c1]: true, [c2]: true }))).output).toBe('done');
  });

  test('a new message supersedes the run, and a late approval runs nothing', async () => {
    const { client, run, execute, c1, c2 } = await paused('second', 'third');
    await client.submit('never mind', { sessionId: run.sessionId });
    await client.approve(run, { [c1]: true, [c2]: true });
    expect((await client.result(await client.submit('and?', { sessionId: run.sessionId }))).output).toBe('third');
    expect((await client.result(run)).reason).toBe('superseded');
    expect(execute).not.toHaveBeenCalled();
  });

  test('a call that was not asked about is refused', async () => {
    const { client, run } = await paused();
    await expect(client.approve(run, { c3: true })).rejects.toThrow('did not ask about "c3"');
  });

  test('a run that waits for it can be stopped', async () => {
    const { client, run, execute } = await paused();
    expect((await client.result(await client.stop(run))).reason).toBe('user_interrupted');
    expect(execute).not.toHaveBeenCalled();
  });
});

describe('stop', () => {
  test('it interrupts a tool, skips a queued message, and leaves the others', async () => {
    const { slow, execute, started } = slowTool();
    const model = scriptedModel([{ call: 'slow' }, 'third']);
    const { client, startWorker } = await setUp({ model, tools: { slow } });
    await startWorker();
    const runs = await Promise.all(['a', 'b', 'c'].map((text) => client.submit(text, { sessionId: 's' })));
    await started();
    await client.stop(runs[1]);
    expect(await client.stop({ sessionId: 's' })).toEqual(runs[0]);
    const results = await Promise.all(runs.map((run) => client.result(run)));
    expect(results.map(({ reason }) => reason)).toEqual([
      'user_interrupted',
      'user_interrupted',
      'agent_declares_done',
    ]);
    expect(execute.mock.calls[0][1].signal.aborted).toBe(true);
    model.assertDone();
  });

  test('it does not wait for a rate limit', async () => {
    const { client, startWorker, sessions } = await setUp({ model: scriptedModel([rateLimit(3600)]) });
    await startWorker();
    const run = await client.submit('go');
    await expect.poll(async () => (await sessions.read(run.sessionId))?.ending?.reason).toBe('rate_limited');
    expect((await client.result(await client.stop(run))).reason).toBe('user_interrupted');
  });

  test('it needs no context', async () => {
    const { client, startWorker, errors } = await setUp({ model: scriptedModel([]) });
    await startWorker({ context: () => Promise.reject(new Error('No such user')) });
    const run = await client.submit('go');
    await expect.poll(() => errors.length).toBeGreaterThan(0);
    expect((await client.result(await client.stop(run))).reason).toBe('user_interrupted');
  });

  test('a context that never comes holds up neither it nor a closing worker', async () => {
    const { client, startWorker } = await setUp({ model: scriptedModel([]) });
    const context = vi.fn(() => new Promise(() => {}));
    const worker = await startWorker({ context });
    const run = await client.submit('go');
    await expect.poll(() => context.mock.calls.length).toBe(1);
    await worker.close();
    await startWorker({ context });
    await expect.poll(() => context.mock.calls.length).toBe(2);
    expect((await client.result(await client.stop(run))).reason).toBe('user_interrupted');
  });

  test('given only a session, it means the message that waits, and not the run before', async () => {
    const model = echo();
    const { client, startWorker } = await setUp({ model });
    const worker = await startWorker();
    const session = { sessionId: 's' };
    await client.result(await client.submit('one', session));
    await worker.close();
    const [run, stopped] = await Promise.all([client.submit('two', session), client.stop(session)]);
    expect(stopped).toEqual(run);
    const result = client.result(session);
    await startWorker();
    expect([(await result).reason, model.requests.length]).toEqual(['user_interrupted', 1]);
  });

  test('it changes nothing about a run that is over', async () => {
    const { client, startWorker } = await setUp({ model: echo() });
    await startWorker();
    const run = await client.submit('one', { sessionId: 's' });
    await client.result(run);
    const next = await client.submit('two', { sessionId: 's' });
    await client.stop(run);
    expect([(await client.result(run)).output, (await client.result(next)).output]).toEqual(['re: one', 're: two']);
  });
});

describe('misuse', () => {
  test('a loop with another store is refused', async () => {
    const { startWorker, sessions } = await setUp({ model: echo() });
    await expect(startWorker({ loop: new ExecutionLoop({ model: echo() }) })).rejects.toThrow(
      'loop: its store must be',
    );
    expect(await Array.fromAsync(sessions.list())).toEqual([]);
  });

  test('bad options and messages are named, and nothing is queued', async () => {
    const { client, startWorker, newClient } = await setUp({ model: echo() });
    await expect(startWorker({ concurrency: 0 })).rejects.toThrow('concurrency');
    await expect(startWorker({ slots: 1 })).rejects.toThrow('slots');
    expect(() => newClient({ PgBoss: new PgBoss('postgres://127.0.0.1/unused') })).toThrow(
      'PgBoss: expected the class',
    );
    expect(() => newClient({ queue: "a'b" })).toThrow('queue');
    const run = { sessionId: 's', messageId: 'm' };
    await expect(client.submit(' ', run)).rejects.toThrow('input');
    await expect(client.submit('x'.repeat(32_000_000), run)).rejects.toThrow('the limit is 32000000');
    await expect(client.submit('go', { ...run, context: {} })).rejects.toThrow('context');
    await expect(client.result(run)).rejects.toMatchObject({ code: 'unknown_session' });
    await expect(client.stop(run)).rejects.toMatchObject({ code: 'unknown_session' });
  });

  test('a signal or closing the client ends the wait, and not the run', async () => {
    const { client, newClient, startWorker } = await setUp({ model: echo() });
    const run = await client.submit('go');
    await expect(client.result(run, { signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    await Promise.all([expect(client.result(run)).rejects.toThrow('has been closed'), client.close()]);
    await expect(client.submit('more')).rejects.toThrow('has been closed');
    await startWorker();
    expect((await newClient().result(run)).output).toBe('re: go');
  });

  test('a pool given by its parts, with a password, works as one given by its URL', async () => {
    const { url, newClient } = await setUp({ model: echo() });
    const { host, port, user, password, database } = new pg.Client(url);
    const pool = new pg.Pool({ host, port, user, password, database });
    onTestFinished(() => pool.end());
    expect(await newClient({ pool }).submit('go', { sessionId: 's' })).toMatchObject({ sessionId: 's' });
  });
});
