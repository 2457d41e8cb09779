// What every durable store promises for long journals and large stores, beyond the contract. For any test runner.
import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';

const entry = (n, chars, epoch = 'e') => ({ v: 1, epoch, type: 'test', n, text: 'x'.repeat(chars) });
const range = (length) => Array.from({ length }, (_, n) => n);

async function fill(store, length, chars, epoch) {
  for (const n of range(length)) await store.append('s', n, [entry(n, chars, epoch)]);
}

/** How many turns of the event loop other work got while `work` ran. */
async function turnsDuring(work) {
  let done = false;
  const working = work().finally(() => (done = true));
  let turns = 0;
  for (await setImmediate(); !done; await setImmediate()) turns++;
  await working;
  return turns;
}

export const longChecks = Object.entries({
  async 'a page ends with the append that reaches maxBytes, wherever it begins'(store) {
    await fill(store, 300, 1000);
    for (const from of range(301)) {
      const expected = range(300).slice(from, from + 4);
      assert.deepEqual(
        (await store.load('s', from, 2500)).map(({ n }) => n),
        expected,
      );
    }
  },

  async 'a whole load of a long journal lets other work run'(store) {
    await fill(store, 40, 300_000);
    const all = range(40).map((n) => entry(n, 300_000));
    assert.ok((await turnsDuring(async () => assert.deepEqual(await store.load('s'), all))) >= 3);
    assert.deepEqual(await store.load('s', 7), all.slice(7));
  },

  async 'a whole load never gives part of a journal that is deleted meanwhile, or a mix of two'(store) {
    for (const lengthAfter of [0, 30]) {
      await fill(store, 60, 300_000, 'old');
      const loading = store.load('s');
      await setImmediate();
      await store.delete('s');
      await fill(store, lengthAfter, 10, 'new');
      const loaded = (await loading).map(({ epoch, n }) => `${epoch} ${n}`);
      const epoch = loaded[0]?.slice(0, 3);
      assert.deepEqual(
        loaded,
        range(epoch === 'old' ? 60 : loaded.length).map((n) => `${epoch} ${n}`),
      );
    }
  },

  async 'a list of thousands is whole, and lets other work run'(store) {
    const ids = range(2500).map((n) => `${n % 2 ? 'odd' : 'even'}-${n}`);
    await Promise.all(ids.map((id) => store.append(id, 0, [entry(0, 0)])));
    for (const prefix of ['', 'odd', 'even']) {
      const listed = [];
      const turns = await turnsDuring(async () => {
        for await (const id of store.list(prefix)) listed.push(id);
      });
      assert.deepEqual(listed.sort(), ids.filter((id) => id.startsWith(prefix)).sort());
      assert.ok(turns >= 1);
    }
  },

  async "a bad maxBytes or snapshot's name is refused by name"(store) {
    const refusal = (message) => ({ code: 'invalid_option', message });
    for (const maxBytes of [-1, Number.NaN, '1'])
      await assert.rejects(store.load('s', 0, maxBytes), refusal(/maxBytes/));
    for (const name of ['', '../a', 'Head', undefined]) {
      await assert.rejects(store.saveSnapshot('s', name, '1'), refusal(/name/));
      await assert.rejects(store.loadSnapshot('s', name), refusal(/name/));
    }
    await assert.rejects(store.saveSnapshot('s', 'head'), refusal(/text/));
  },
}).map(([name, run]) => ({ name, run }));
