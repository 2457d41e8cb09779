// What atMostOnce promises on every durable store.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { atMostOnce, deleteEffect, ExecutionLoop, resolveEffect } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tempDir } from '../support/temp-dir.js';

/** `newPlace` gives a new path or URL, and the store there as this process sees it. */
export function testAcrossProcesses(opener: URL, newPlace) {
  const setUp = async () => {
    const { place, store } = await newPlace();
    const ledger = join(tempDir(), 'ledger');
    const call = (key, ...more) => {
      const args = [join(import.meta.dirname, 'caller.mjs'), opener.href, place, key, ledger, ...more];
      const child = spawn(process.execPath, ['--no-warnings', ...args], {
        stdio: ['pipe', 'pipe', 'inherit'],
        env: {},
      });
      onTestFinished(() => void child.kill('SIGKILL'));
      const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
      const next = async () => JSON.parse((await lines.next()).value);
      const outcome = () => next().then((line) => (line === 'working' ? next() : line));
      return { child, next, outcome };
    };
    const killInWork = async (key) => {
      const { child, next } = call(key, 'wait');
      await next();
      child.kill('SIGKILL');
      await once(child, 'close');
    };
    return { store, call, killInWork, effects: () => readFileSync(ledger, 'utf8').trim().split('\n') };
  };

  test('of several processes at once, one does the work, and all get its outcome', async () => {
    const { call, effects } = await setUp();
    const outcomes = await Promise.all([1, 2, 3].map(() => call('pay').outcome()));
    expect(outcomes).toEqual(Array(3).fill({ status: 'ok', output: outcomes[0].output }));
    expect(effects()).toEqual(['pay']);
  });

  test('a caller waits for a living one, whose attempt cannot be written off', async () => {
    const { store, call } = await setUp();
    const first = call('pay', 'wait');
    await first.next();
    const isHeld = vi.spyOn(store, 'isHeld');
    const second = atMostOnce(store, 'pay', () => 'again');
    await expect.poll(() => isHeld.mock.calls.length).toBeGreaterThan(1);
    expect(await resolveEffect(store, 'pay', { happened: false, attempt: 1 })).toBe(false);
    first.child.stdin.write('\n');
    expect(await second).toEqual({ status: 'ok', output: first.child.pid });
  });

  test('after a kill it is unknown, until the truth is recorded', async () => {
    const { store, call, killInWork, effects } = await setUp();
    await killInWork('pay');
    expect(await call('pay').outcome()).toMatchObject({ status: 'unknown', attempt: 1 });
    expect(await resolveEffect(store, 'pay', { happened: false, attempt: 1 })).toBe(true);

    await killInWork('pay');
    expect(await resolveEffect(store, 'pay', { happened: false, attempt: 1 })).toBe(false);
    expect(await resolveEffect(store, 'pay', { output: 'receipt' })).toBe(true);
    expect(await resolveEffect(store, 'pay', { error: 'Declined' })).toBe(false);
    expect(await call('pay').outcome()).toEqual({ status: 'ok', output: 'receipt' });
    expect(effects()).toEqual(['pay', 'pay']);
  });

  test('any text is a key of its own, no session, and can be deleted', async () => {
    const { store } = await setUp();
    const keys = ['a', 'A', '../a', '$loopwright/session/a', 'a\0', '\ud800', '\ud801', 'k'.repeat(5000)];
    const callAll = async (offset) =>
      (await Promise.all(keys.map((key, n) => atMostOnce(store, key, () => `\0${n + offset}`)))).map(({ output }) =>
        Number(output.slice(1)),
      );
    expect(await callAll(0)).toEqual([...keys.keys()]);
    await deleteEffect(store, 'a');
    expect(await callAll(100)).toEqual([100, ...[...keys.keys()].slice(1)]);

    const loop = new ExecutionLoop({ model: scriptedModel(['Hello']), store });
    await loop.run('Hi', { sessionId: 'a' });
    const listed = [];
    for await (const sessionId of loop.sessions.list()) listed.push(sessionId);
    expect([listed, await loop.resumeAll()]).toEqual([['a'], []]);
  });
}
