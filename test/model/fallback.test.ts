import fc from 'fast-check';
import { ExecutionLoop, fallback, RetryPolicy } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, onTestFinished, test, vi } from 'vitest';

const failure = (status, fields) => Object.assign(new Error(`Failed with ${status}`), { status }, fields);
const forHours = () => failure(429, { headers: { 'retry-after': '9999' } });
const loopOn = (model, retry) =>
  new ExecutionLoop({ model, retry: { model: new RetryPolicy({ minDelayMs: 0, ...retry }) } });
const always = (step) => scriptedModel(() => step);

test('whatever the backup fails with, a run ends no worse than on the primary alone', async () => {
  const errors = [...[400, 401, 402, 404, 413, 429, 500, 529].map((status) => failure(status)), forHours()];
  const steps = fc.array(fc.constantFrom(...errors), { maxLength: 3 });
  const property = fc.asyncProperty(
    steps,
    fc.array(fc.constantFrom(...errors), { minLength: 1 }),
    async (own, others) => {
      const primary = () => {
        const left = [...own];
        return scriptedModel(() => left.shift() ?? 'Primary');
      };
      let n = 0;
      const backup = scriptedModel(() => others[n++ % others.length]);
      const alone = await loopOn(primary()).run('Go');
      const joined = await loopOn(fallback(primary(), backup)).run('Go');
      if (alone.status === 'completed') expect(joined.status).toBe('completed');
      if (alone.status === 'paused') expect(joined.status).toBe('paused');
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test.for([400, 413, 422])(
  'one request that is refused with %i does not send the next to the backup',
  async (status) => {
    const loop = loopOn(fallback(scriptedModel([failure(status), 'Primary']), always('Backup')));
    expect([(await loop.run('One')).output, (await loop.run('Two')).output]).toEqual(['Backup', 'Primary']);
  },
);

test('a resting primary is tried again as soon as the backup fails', async () => {
  const loop = loopOn(fallback(scriptedModel([failure(503), 'Primary']), scriptedModel(['Backup', failure(402)])));
  expect([(await loop.run('One')).output, (await loop.run('Two')).output]).toEqual(['Backup', 'Primary']);
});

test('and when the backup hangs', async () => {
  const model = fallback(scriptedModel([failure(503), 'Primary']), always({ stall: true }));
  expect((await loopOn(model, { attemptTimeoutMs: 200 }).run('Go')).output).toBe('Primary');
});

test('while the primary must wait, a passing error of the backup is retried', async () => {
  const backup = scriptedModel(['One', failure(503), failure(503), 'Two']);
  const loop = loopOn(fallback(scriptedModel([forHours()]), backup));
  expect([(await loop.run('One')).output, (await loop.run('Two')).output]).toEqual(['One', 'Two']);
});

test.for([
  [413, 'context_overflow'],
  [402, 'quota'],
])('a broken backup does not hide the primary’s %i', async ([status, reason]) => {
  expect(await loopOn(fallback(always(failure(status)), always(failure(404)))).run('Go')).toMatchObject({ reason });
});

test('a framework’s control signal does not go to the backup', async () => {
  const signal = Object.assign(new Error('Paused'), { name: 'GraphInterrupt' });
  const model = fallback(always(signal), always('Backup'));
  await expect(model({ messages: [], tools: [] }, { signal: new AbortController().signal })).rejects.toBe(signal);
});

test.for([
  ['is set back', -3_600_000, 60_000],
  ['jumps ahead, as after sleep', 60_000, 0],
])('a rest ends on time if the date %s', async ([, jumpMs, passedMs]) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const loop = loopOn(fallback(scriptedModel([failure(503), 'Primary']), always('Backup')));
  await loop.run('One');
  vi.setSystemTime(Date.now() + jumpMs);
  vi.advanceTimersByTime(passedMs);
  expect((await loop.run('Two')).output).toBe('Primary');
});
