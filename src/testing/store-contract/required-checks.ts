import { type CheckpointStore, describeError, type Entry } from '../../index.js';
import { show } from '../difference.js';
import { assertConflict, assertEntries, assertIds, assertSame, RACERS, race, settleAll } from './assertions.js';
import { AWKWARD_IDS, AWKWARD_VALUES, batch, entry } from './samples.js';

/** `other` is a second handle on the same data, or the same store again. */
export type Check = (store: CheckpointStore, other: CheckpointStore) => Promise<void>;

/** What a `CheckpointStore` must do, by name. */
export const requiredChecks: Record<string, Check> = {
  async 'an unknown id loads as empty, and loading creates nothing'(store) {
    assertSame('load of an unknown id', [], await store.load('a'));
    assertSame('load of an unknown id from 3', [], await store.load('a', 3));
    await assertIds(store, []);
  },

  async 'entries load in the order they were appended'(store, other) {
    const all = batch(0, 120);
    await store.append('a', 0, all.slice(0, 1));
    await assertEntries(other, 'a', all.slice(0, 1));
    for (let at = 1; at < 12; at++) await (at % 2 ? other : store).append('a', at, all.slice(at, at + 1));
    await store.append('a', 12, all.slice(12));
    await assertEntries(store, 'a', all);
    await assertEntries(other, 'a', all);
  },

  async 'load starts at the position `from`'(store, other) {
    await store.append('a', 0, batch(0, 3));
    await store.append('a', 3, batch(3, 2));
    for (const from of [4, 0, 1, 2, 3, 5, 6, 100]) {
      assertSame(`load from ${from}`, batch(0, 5).slice(from), await other.load('a', from));
    }
  },

  async 'a load with maxBytes stops early only once the entries after the first take that much'(store, other) {
    // Small entries, large ones, and characters of several bytes, in appends of one to three.
    const textOf = (at: number): string => (at < 30 ? '' : (at < 45 ? '会' : 'x').repeat(at % 7 ? 150 : 3000));
    const all = batch(0, 60).map((one, at) => ({ ...one, text: textOf(at) }));
    for (let at = 0, count = 1; at < all.length; at += count, count = (count % 3) + 1) {
      await store.append('a', at, all.slice(at, at + count));
    }
    for (const maxBytes of [1, 600, 5000, 1e9]) {
      for (const from of [0, 1, 2, 5, 29, 35, 42, 49, 58, 59, 60, 61]) {
        const what = `load from ${from} with maxBytes ${maxBytes}`;
        const page = await other.load('a', from, maxBytes);
        const size = page.slice(1).reduce((sum, one) => sum + JSON.stringify(one).length, 0);
        assertSame(what, all.slice(from, size >= maxBytes / 1.2 ? from + page.length : undefined), page);
      }
    }
  },

  async 'an append behind the end conflicts and adds nothing'(store, other) {
    await store.append('a', 0, batch(0, 1));
    await other.append('a', 1, batch(1, 2));
    for (const at of [0, 1, 2]) await assertConflict(`an append at ${at} of 3`, store.append('a', at, batch(9, 4)));
    await assertConflict('a repeat of the last append', other.append('a', 1, batch(1, 2)));
    await assertEntries(other, 'a', batch(0, 3));
    await store.append('a', 3, batch(3, 1));
    await assertEntries(other, 'a', batch(0, 4));
  },

  async 'an append past the end conflicts and leaves no gap'(store, other) {
    await assertConflict('an append at 1 to an unknown id', store.append('a', 1, batch(9, 1)));
    await assertIds(other, []);
    await store.append('a', 0, batch(0, 1));
    await assertConflict('an append at 2 of 1', store.append('a', 2, batch(9, 1)));
    await store.append('a', 1, batch(1, 1));
    await assertEntries(other, 'a', batch(0, 2));
  },

  async 'an append of no entries checks the length and creates nothing'(store, other) {
    await store.append('a', 0, []);
    await assertIds(other, []);
    await store.append('a', 0, batch(0, 1));
    await store.append('a', 1, []);
    await assertConflict('an empty append at 0 of 1', store.append('a', 0, []));
    await assertEntries(other, 'a', batch(0, 1));
  },

  async 'an append that fails part-way adds nothing'(store, other) {
    await store.append('a', 0, batch(0, 1));
    const unwritable = { ...entry(2), value: 1n };
    await store.append('a', 1, [entry(1), unwritable]).catch(() => {});
    assertSame('the length after a batch whose second entry is not JSON', 1, (await other.load('a')).length);
    await store.append('a', 1, batch(1, 1));
    await assertEntries(other, 'a', batch(0, 2));
  },

  async 'a reader sees all of a batch or none of it'(store, other) {
    let writing = true;
    const write = async (): Promise<void> => {
      for (let at = 0; at < 100; at += 20) await store.append('a', at, batch(at, 20));
    };
    const read = async (): Promise<void> => {
      // Bounded, since loads that resolve at once would starve a write that waits for I/O.
      for (let turn = 0; writing && turn < 200; turn++) {
        const seen = await other.load('a');
        assertSame('a load during appends of 20', batch(0, Math.ceil(seen.length / 20) * 20), seen);
      }
    };
    await settleAll([write().finally(() => (writing = false)), read()]);
  },

  async 'exactly one of several racing appends wins'(store, other) {
    const kept: Entry[] = [];
    for (let round = 0; round < 4; round++) {
      kept.push(...(await race([store, other], kept.length, (racer) => batch(racer * 10, 1 + ((racer + round) % 3)))));
      await assertEntries(store, 'a', kept);
      await assertEntries(other, 'a', kept);
    }
  },

  async 'exactly one of several racing epochs creates a journal'(store, other) {
    const won = await race([store, other], 0, (racer) => batch(0, 2, `epoch-${racer}`));
    const next = batch(2, 1, won[0]?.epoch);
    await other.append('a', 2, next);
    await assertEntries(store, 'a', [...won, ...next]);
  },

  async 'appends to different journals do not conflict'(store, other) {
    const ids = Array.from({ length: RACERS }, (_, index) => `id-${index}`);
    await settleAll(ids.map((id, index) => store.append(id, 0, batch(index, 2))));
    for (const [index, id] of ids.entries()) await assertEntries(other, id, batch(index, 2));
  },

  async 'an append with another epoch conflicts'(store, other) {
    await store.append('a', 0, batch(0, 1));
    await assertConflict('an append with another epoch', other.append('a', 1, batch(1, 1, 'another')));
    await store.append('a', 1, batch(1, 1));
    await assertEntries(other, 'a', batch(0, 2));
  },

  async 'the writer of a deleted journal conflicts and creates nothing'(store, other) {
    await store.append('a', 0, batch(0, 2));
    await other.delete('a');
    await assertConflict('an append after the delete', store.append('a', 2, batch(2, 1)));
    await assertEntries(store, 'a', []);
    await assertIds(other, []);
  },

  async 'the writer of a journal that was deleted and begun again conflicts'(store, other) {
    await store.append('a', 0, batch(0, 2));
    await assertEntries(store, 'a', batch(0, 2));
    await other.delete('a');
    await other.append('a', 0, batch(0, 2, 'epoch-2'));
    await assertConflict('an append with the former epoch', store.append('a', 2, batch(2, 1)));
    assertSame('load from 1', batch(1, 1, 'epoch-2'), await store.load('a', 1));
    await store.append('a', 2, batch(2, 1, 'epoch-2'));
    await assertEntries(other, 'a', batch(0, 3, 'epoch-2'));
  },

  async 'delete removes one journal, and accepts an unknown id'(store, other) {
    await store.delete('a');
    for (const id of ['a', 'ab', 'a/b']) await store.append(id, 0, batch(0, 2));
    await store.delete('a');
    await store.delete('a');
    await assertEntries(other, 'a', []);
    await assertEntries(other, 'ab', batch(0, 2));
    await assertIds(other, ['ab', 'a/b']);
  },

  async 'list gives every id once, even while they are being deleted'(store, other) {
    const ids = Array.from({ length: 25 }, (_, index) => `$loopwright/trigger/${index}`);
    for (const id of ids) await store.append(id, 0, batch(0, 2));
    for await (const _ of store.list()) break;
    await assertIds(other, ids);
    for await (const id of store.list()) await store.delete(id);
    await assertIds(other, []);
  },

  async 'list with a prefix gives at least the ids that begin with it'(store, other) {
    const child = '$loopwright/child/["a_%\\",';
    const long = 'x'.repeat(300);
    const ids = ['a', 'A', '-a', 'é😀', 'a\0b', `${child}"1"]`, `${child}2]`, '$loopwright/trigger/é', `${long}y`];
    for (const id of ids) await store.append(id, 0, batch(0, 1));
    for (const prefix of ['', 'a', 'A', '-', 'é', 'é\ud83d', 'a\0', child, '$loopwright/', long, 'none']) {
      const listed: string[] = [];
      for await (const id of other.list(prefix)) listed.push(id);
      const matching = (all: string[]): string[] => all.filter((id) => id.startsWith(prefix)).sort();
      assertSame(`the list with the prefix ${show(prefix)}`, matching(ids), matching(listed));
    }
  },

  ...Object.fromEntries(
    Object.entries(AWKWARD_IDS).map(([kind, ids]): [string, Check] => [
      `ids that differ in ${kind} stay apart`,
      async (store, other) => {
        for (const [index, id] of ids.entries()) {
          await store.append(id, 0, batch(index, 1)).catch((cause) => {
            throw new Error(`the first append to ${show(id)} failed: ${describeError(cause)}`);
          });
        }
        await assertIds(other, ids);
        for (const [index, id] of ids.entries()) {
          await assertEntries(other, id, batch(index, 1));
          await store.delete(id);
        }
        await assertIds(other, []);
      },
    ]),
  ),

  async 'every JSON value comes back exactly, with its keys in order'(store, other) {
    const entries = Object.entries(AWKWARD_VALUES).map(([type, value]) => ({ ...entry(0), v: 99, type, value }));
    await store.append('a', 0, entries);
    await assertEntries(other, 'a', entries);
    const asText = (list: readonly Entry[]): string[] => list.map((one) => JSON.stringify(Reflect.get(one, 'value')));
    assertSame('the values as JSON text', asText(entries), asText(await other.load('a')));
  },

  async 'an entry of several megabytes comes back whole'(store, other) {
    const entries = [{ ...entry(0), text: 'é会😀'.repeat(300_000) }, entry(1)];
    await store.append('a', 0, entries);
    await assertEntries(other, 'a', entries);
  },

  async 'changing an appended or a loaded entry does not change the journal'(store) {
    const fresh = (): (Entry & { list: number[] })[] => [{ ...entry(0), list: [1] }];
    const appended = fresh();
    await store.append('a', 0, appended);
    // Reflect, since a store may protect what it shares by freezing it.
    const spoil = (entries: typeof appended): void => {
      Reflect.set(entries[0]?.list ?? [], 0, 2);
      Reflect.set(entries, 1, entry(1));
    };
    spoil(appended);
    await assertEntries(store, 'a', fresh());
    spoil((await store.load('a')) as typeof appended);
    await assertEntries(store, 'a', fresh());
  },
};
