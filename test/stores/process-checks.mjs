// What holds and `watch` do across real processes. Every durable store runs these, each under its own test runner.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

export const message = { v: 1, epoch: 'e', type: 'message' };

export async function until(what, condition) {
  for (let tries = 0; !(await condition()); tries++) {
    assert.ok(tries < 1500, `Gave up waiting until ${what}`);
    await sleep(20);
  }
}

const IDLE = 'setInterval(() => {}, 1000)';
const BLOCK = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)';

/**
 * `open` makes an empty store, and gives:
 * - `store`, and `source` and `cwd` for a program that opens it as `store`, with `close` to end that program's use of it;
 * - `records()`, the stored holds as `{ token, holder }`; `put(token, holder, ageMs)` and `drop(token)` to change one.
 */
export function processChecks(open, { trustsLivingProcess }) {
  const checks = {
    async 'kill -9 ends a hold at once, and the next hold sweeps its record'({ store, holding, records }) {
      const { child, token } = await holding(IDLE);
      assert.equal(await store.isHeld(token), true);
      child.kill('SIGKILL');
      await once(child, 'exit');
      assert.equal(await store.isHeld(token), false);
      assert.equal((await records()).length, 1);
      await store.hold('next');
      await until('only the new hold is left', async () => (await records()).length === 1);
      await store.release('next');
      assert.deepEqual(await records(), []);
    },

    async 'a killed process that is not yet reaped holds nothing'({ store, start }) {
      // `sleep` takes the shell's place as the parent, and never reaps.
      const program = `await store.hold('zombie'); console.log(process.pid); ${IDLE}`;
      const pid = Number(await start(program, ['sh', '-c', '"$@" & exec sleep 600', 'sh']).line);
      const heldBefore = await store.isHeld('zombie').finally(() => process.kill(pid, 'SIGKILL'));
      await until('it is a zombie', () => readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z '));
      assert.deepEqual([heldBefore, await store.isHeld('zombie')], [true, false]);
    },

    async [`a blocked process ${trustsLivingProcess ? 'keeps' : 'loses'} its hold`]({ store, holding, put }) {
      const { token, holder } = await holding(BLOCK);
      assert.equal(await store.isHeld(token), true);
      await put(token, holder, 3_600_000);
      assert.equal(await store.isHeld(token), trustsLivingProcess);
    },

    async 'a process that only has the pid of the holder holds nothing'({ store, holding, put }) {
      const { token, holder } = await holding(BLOCK);
      await put(token, { ...holder, start: '1' }, 0);
      assert.equal(await store.isHeld(token), false);
    },

    async 'a pid without a start time, as on macOS, is not trusted for ever'({ store, holding, put }) {
      const { child, token, holder } = await holding(BLOCK);
      const heldAt = async (ageMs) => {
        await put(token, { ...holder, start: undefined }, ageMs);
        return store.isHeld(token);
      };
      assert.deepEqual([await heldAt(300_000), await heldAt(3_600_000)], [trustsLivingProcess, false]);
      child.kill('SIGKILL');
      await once(child, 'exit');
      assert.equal(await heldAt(0), false);
    },

    async 'a holder that cannot be seen holds while its record is fresh'({ store, put, records }) {
      const elsewhere = { scope: 'another container', pid: 2 ** 22 + 1, start: '1', mainThread: true };
      const ages = { fresh: 0, stale: 11_000, old: 3_600_000 };
      const held = {};
      for (const [token, ageMs] of Object.entries(ages)) {
        await put(token, elsewhere, ageMs);
        held[token] = await store.isHeld(token);
      }
      assert.deepEqual(held, { fresh: true, stale: false, old: false });
      await store.hold('next');
      await store.release('next');
      await until('one is swept', async () => (await records()).length === 2);
      assert.deepEqual((await records()).map(({ token }) => token).sort(), ['fresh', 'stale']);
    },

    async 'the hold of a worker thread that has ended goes stale, though its process lives'(given) {
      const { store, source, start, records, put } = given;
      const inThread = `${source}; await store.hold('thread'); process.exit()`;
      await start(`const { Worker } = await import('node:worker_threads');
        new Worker(${JSON.stringify(inThread)}, { eval: true }).on('exit', console.log); ${IDLE}`).line;
      assert.equal(await store.isHeld('thread'), true);
      await put('thread', JSON.parse((await records())[0].holder), 11_000);
      assert.equal(await store.isHeld('thread'), false);
    },

    async 'a holder refreshes its record, and restores it if it was swept'({ store, holding, put, drop }) {
      const { token, holder } = await holding(IDLE);
      await put(token, { ...holder, mainThread: false }, 60_000);
      await until('it is refreshed', () => store.isHeld(token));
      await drop(token);
      await until('it is restored', () => store.isHeld(token));
    },

    async "watch reports another process's append, whatever other listeners throw"({ store, start }) {
      const heard = [];
      const ends = [
        store.watch(() => assert.fail('thrown')),
        store.watch(async () => assert.fail('rejected')),
        store.watch((id) => heard.push(id)),
      ];
      try {
        for (const length of [0, 1]) {
          await start(`await store.append('Chat/1', ${length}, [${JSON.stringify(message)}]); console.log()`).line;
          await until('it is heard', () => heard.length > 0);
          assert.deepEqual(new Set(heard.splice(0)), new Set(['Chat/1']));
        }
      } finally {
        for (const end of ends) end();
      }
    },

    async 'neither a hold nor a watch keeps a process alive'({ start, close = '' }) {
      const { child } = start(`await store.hold('t'); store.watch(() => {});
        await new Promise((resolve) => setTimeout(resolve, 500)); ${close}`);
      await until('it exits', () => child.exitCode !== null);
      assert.equal(child.exitCode, 0);
    },

    async 'a token that could name another file is refused by name'({ store }) {
      for (const method of ['hold', 'isHeld']) {
        await assert.rejects(store[method]('../x'), { code: 'invalid_option', message: /token/ });
      }
    },
  };
  return Object.entries(checks).map(([name, check]) => ({ name, run: async () => runCheck(check, await open()) }));
}

async function runCheck(check, opened) {
  const children = [];
  const start = (program, wrapper = []) => {
    const [command, ...args] = [
      ...wrapper,
      process.execPath,
      '--input-type=module',
      '-e',
      `${opened.source}; ${program}`,
    ];
    const child = spawn(command, args, { cwd: opened.cwd, stdio: ['ignore', 'pipe', 'inherit'] });
    children.push(child);
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    return { child, line: lines.next().then(({ value }) => value) };
  };
  const holding = async (afterwards) => {
    const token = randomUUID();
    // The pause lets the sweep that follows a first hold end, before the check changes the record.
    const { child, line } = start(`await store.hold('${token}');
      setTimeout(() => process.stdout.write('held\\n', () => { ${afterwards} }), 100)`);
    assert.equal(await line, 'held');
    return { child, token, holder: JSON.parse((await opened.records())[0].holder) };
  };
  const put = (token, holder, ageMs) => opened.put(token, JSON.stringify(holder), ageMs);
  try {
    await check({ ...opened, start, holding, put });
  } finally {
    const running = children.filter((child) => child.exitCode === null && child.signalCode === null);
    await Promise.all(running.map((child) => child.kill('SIGKILL') && once(child, 'exit')));
  }
}
