import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PostgresClient } from 'loopwright/postgres';
import { PgBoss } from 'pg-boss';
import { expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../../test/support/temp-dir.ts';
import { usePostgres } from './support/database.ts';

const createDatabase = usePostgres();
const range = (length) => Array.from({ length }, (_, index) => index);
const statuses = ({ messages }) => messages.filter(({ role }) => role === 'tool').map(({ status }) => status);

async function setUp(concurrency, moreEnv = {}) {
  const { url, pool, disrupt } = await createDatabase();
  const file = join(tempDir(), 'effects.jsonl');
  writeFileSync(file, '');
  const client = new PostgresClient({ pool, PgBoss, onError: () => {} });
  onTestFinished(() => client.close());

  async function startWorker() {
    const env = { DATABASE_URL: url, EFFECTS_FILE: file, CONCURRENCY: concurrency, ...moreEnv };
    const child = fork(new URL('support/worker-process.ts', import.meta.url), { env, execArgv: [] });
    onTestFinished(() => void child.kill('SIGKILL'));
    await once(child, 'message');
    const endings = [];
    child.on('message', (reason) => endings.push(reason));
    return Object.assign(child, { endings });
  }
  const effects = () =>
    readFileSync(file, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const untilEffects = (count) => expect.poll(() => effects().length).toBeGreaterThanOrEqual(count);
  const submit = (task, sessionId) => client.submit(JSON.stringify(task), { sessionId });
  return { client, disrupt, startWorker, effects, untilEffects, submit };
}

/** One worker is in the first of a run's three tools, a second message waits, and another worker stands by. */
async function midTool() {
  const parts = await setUp(2);
  const [first, second] = await Promise.all([parts.startWorker(), parts.startWorker()]);
  const run = await parts.submit({ name: 'a', steps: 3, toolMs: 2000 }, 's');
  const next = await parts.submit({ name: 'b', steps: 1, toolMs: 0 }, 's');
  await parts.untilEffects(1);
  const [busy, idle] = parts.effects()[0].pid === first.pid ? [first, second] : [second, first];
  const finish = async () => {
    const result = await parts.client.result(run);
    expect([result.output, (await parts.client.result(next)).output]).toEqual(['a', 'b']);
    expect(parts.effects()).toMatchObject([
      { name: 'a', step: 0, pid: busy.pid },
      { name: 'a', step: 1, pid: idle.pid },
      { name: 'a', step: 2, pid: idle.pid },
      { name: 'b', step: 0 },
    ]);
    return statuses(result);
  };
  return { ...parts, busy, finish };
}

test('the run of a killed worker is taken over within 15 s', async () => {
  const { busy, finish, effects } = await midTool();
  busy.kill('SIGKILL');
  const killedAt = Date.now();
  expect(await finish()).toEqual(['unknown', 'ok', 'ok']);
  const takeoverMs = effects()[1].at - killedAt;
  console.log(`Taken over after ${takeoverMs} ms`);
  expect(takeoverMs).toBeLessThan(15_000);
});

test('a frozen worker that wakes starts no further tool, and does not stop the run', async () => {
  const { busy, finish, untilEffects } = await midTool();
  busy.kill('SIGSTOP');
  await untilEffects(2);
  busy.kill('SIGCONT');
  expect(await finish()).toEqual(['unknown', 'ok', 'ok']);
  expect(busy.endings[0]).toBe('superseded');
});

test('on SIGTERM a worker finishes its tool, hands the run on, and exits by itself', async () => {
  const { busy, finish } = await midTool();
  busy.kill('SIGTERM');
  expect(await once(busy, 'exit')).toEqual([0, null]);
  expect(await finish()).toEqual(['ok', 'ok', 'ok']);
});

test('a host that listens for SIGTERM itself decides when the process ends', async () => {
  const worker = await (await setUp(1, { OWN_HANDLER: '1' })).startWorker();
  worker.kill('SIGTERM');
  expect(await once(worker, 'exit')).toEqual([7, null]);
});

test('a second signal does not wait for the tool', async () => {
  const { startWorker, submit, untilEffects } = await setUp(1);
  const worker = await startWorker();
  await submit({ name: 'a', steps: 1, toolMs: 600_000 }, 's');
  await untilEffects(1);
  worker.kill('SIGINT');
  worker.kill('SIGTERM');
  expect([130, 143]).toContain((await once(worker, 'exit'))[0]);
});

test('200 sessions on 3 workers outlast kill -9, SIGSTOP and a restart of Postgres', { timeout: 400_000 }, async () => {
  const { client, disrupt, startWorker, effects, untilEffects, submit } = await setUp(20);
  const workers = await Promise.all(range(3).map(startWorker));
  const [sessions, steps] = [200, 6];
  const total = sessions * 2 * steps;
  const runs = await Promise.all(
    range(sessions).flatMap((n) => [0, 1].map((m) => submit({ name: `${n}/${m}`, steps, toolMs: 200 }, `s${n}`))),
  );
  const finished = Promise.all(runs.map((run) => client.result(run)));

  // Each fault waits for progress, so that it meets runs under way however fast the machine is.
  const progress = () => untilEffects(effects().length + 100);
  const kill = async (index) => {
    await progress();
    workers[index].kill('SIGKILL');
    workers[index] = await startWorker();
  };
  await kill(0);
  await progress();
  const frozen = workers[1];
  frozen.kill('SIGSTOP');
  await kill(2);
  await progress();
  await disrupt();
  await kill(0);
  expect(effects().length).toBeLessThan(total - 100);

  const wasTakenOver = () => {
    const owners = Map.groupBy(effects(), ({ name }) => name).values();
    return owners.some((run) => run.some(({ pid }) => pid === frozen.pid) && run.at(-1).pid !== frozen.pid);
  };
  await expect.poll(wasTakenOver).toBe(true);
  frozen.kill('SIGCONT');

  const results = await finished;
  const names = range(sessions).flatMap((n) => [`${n}/0`, `${n}/1`]);
  expect(results.filter(({ status }) => status !== 'completed')).toEqual([]);
  expect(results.map(({ output }) => output)).toEqual(names);
  await expect.poll(() => frozen.endings.some((reason) => /superseded|store_error/.test(reason))).toBe(true);

  const happened = effects().map(({ name, step }) => `${name} ${step}`);
  const distinct = new Set(happened);
  expect(happened.length - distinct.size).toBe(0);

  // A session's second result holds both runs. Every step is there, and each that the journal calls done was done.
  const calls = results
    .filter((_, index) => index % 2 === 1)
    .flatMap(({ messages }) => messages.filter(({ role }) => role === 'tool'));
  const unknown = calls.filter(({ status }) => status === 'unknown');
  expect(calls).toHaveLength(total);
  expect(calls.filter(({ status, output }) => status !== 'unknown' && !distinct.has(output))).toEqual([]);
  expect(unknown.length).toBeGreaterThan(0);
  console.log(`${happened.length} side effects, 0 repeated; ${unknown.length} calls were interrupted`);
});
