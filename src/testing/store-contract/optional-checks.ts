import type { CheckpointStore } from '../../index.js';
import { randomId } from '../../support/random-id.js';
import { show } from '../difference.js';
import { assertEntries, assertIds, assertSame, RACERS, settleAll } from './assertions.js';
import type { Check } from './required-checks.js';
import { AWKWARD_IDS, AWKWARD_VALUES, batch, entry } from './samples.js';

const HOLD_METHODS = ['hold', 'release', 'isHeld'] as const;
const SNAPSHOT_METHODS = ['saveSnapshot', 'loadSnapshot'] as const;
const WATCH_TRIES = 20;
const WATCH_PAUSE_MS = 250;

type With<Method extends keyof CheckpointStore> = CheckpointStore & Required<Pick<CheckpointStore, Method>>;

/** A check that a store without these methods passes. */
function ifItHas<Method extends keyof CheckpointStore>(
  methods: readonly Method[],
  check: (store: With<Method>, other: With<Method>) => Promise<void>,
): Check {
  return async (store, other) => {
    if (methods.every((method) => store[method])) await check(store as With<Method>, other as With<Method>);
  };
}

/** What a `CheckpointStore` must do if it has the optional methods, by name. */
export const optionalChecks: Record<string, Check> = {
  async 'a store has all of hold, release and isHeld, or none'(store) {
    const found = HOLD_METHODS.filter((method) => store[method]);
    if (found.length > 0) assertSame('the methods', HOLD_METHODS, found);
  },

  'a token is held from hold until release, if the store has holds': ifItHas(HOLD_METHODS, async (store, other) => {
    const token = randomId();
    const isHeld = (): Promise<boolean[]> => settleAll([store.isHeld(token), other.isHeld(token)]);
    assertSame('isHeld before hold', [false, false], await isHeld());
    await store.hold(token);
    try {
      assertSame('isHeld after hold', [true, true], await isHeld());
    } finally {
      await store.release(token);
    }
    assertSame('isHeld after release', [false, false], await isHeld());
  }),

  'each hold ends on its own, if the store has holds': ifItHas(HOLD_METHODS, async (store, other) => {
    const tokens = Array.from({ length: RACERS }, randomId);
    await settleAll(tokens.map((token) => store.hold(token)));
    for (const [released, token] of tokens.entries()) {
      const expected = tokens.map((_, index) => index >= released);
      assertSame(
        `isHeld after ${released} releases`,
        expected,
        await settleAll(tokens.map((one) => other.isHeld(one))),
      );
      await store.release(token);
    }
  }),

  'a hold is not a journal, if the store has holds': ifItHas(HOLD_METHODS, async (store, other) => {
    const token = randomId();
    await store.hold(token);
    try {
      await assertIds(other, []);
      await store.append(token, 0, batch(0, 1));
      await other.delete(token);
      assertSame('isHeld after a journal of the same name is deleted', true, await other.isHeld(token));
    } finally {
      await store.release(token);
    }
  }),

  'watch reports a message to each listener until it is ended, if the store can watch': ifItHas(
    ['watch'],
    async (store, other) => {
      const [first, second] = [new Set<string>(), new Set<string>()];
      const endFirst = store.watch((id) => void first.add(id));
      const endSecond = store.watch((id) => void second.add(id));
      try {
        await postUntilHeard(other, 'Chat/会话 "1"', [first, second]).finally(endFirst);
        await postUntilHeard(other, 'later', [second]);
        assertSame('whether a listener that was ended heard of a later append', false, first.has('later'));
      } finally {
        endSecond();
      }
    },
  ),

  async 'a store has both saveSnapshot and loadSnapshot, or neither'(store) {
    const found = SNAPSHOT_METHODS.filter((method) => store[method]);
    if (found.length > 0) assertSame('the methods', SNAPSHOT_METHODS, found);
  },

  'a snapshot comes back exactly until it is replaced, if the store has snapshots': ifItHas(
    SNAPSHOT_METHODS,
    async (store, other) => {
      await store.append('a', 0, batch(0, 1));
      assertSame('a snapshot that was never saved', undefined, await other.loadSnapshot('a', 'head'));
      for (const value of [AWKWARD_VALUES, 'é会😀'.repeat(300_000), 1]) {
        const text = JSON.stringify(value);
        await store.saveSnapshot('a', 'head', text);
        assertSame('the snapshot', text, await other.loadSnapshot('a', 'head'));
      }
      await assertEntries(other, 'a', batch(0, 1));
      await assertIds(other, ['a']);
    },
  ),

  'snapshots of other names or journals stay apart, if the store has snapshots': ifItHas(
    SNAPSHOT_METHODS,
    async (store, other) => {
      const ids = [...new Set(Object.values(AWKWARD_IDS).flat())];
      const snapshots = ids.flatMap((id) => ['at-1', 'at-10'].map((name) => ({ id, name })));
      for (const id of ids) await store.append(id, 0, batch(0, 1));
      for (const [index, { id, name }] of snapshots.entries()) await store.saveSnapshot(id, name, `${index}`);
      await store.delete('a');
      for (const [index, { id, name }] of snapshots.entries()) {
        assertSame(`${name} of ${show(id)}`, id === 'a' ? undefined : `${index}`, await other.loadSnapshot(id, name));
      }
    },
  ),

  'no snapshot is kept without its journal, if the store has snapshots': ifItHas(
    SNAPSHOT_METHODS,
    async (store, other) => {
      await store.saveSnapshot('a', 'head', '1');
      await assertIds(other, []);
      for (let round = 0; round < RACERS; round++) {
        assertSame('a snapshot of no journal', undefined, await other.loadSnapshot('a', 'head'));
        await store.append('a', 0, batch(0, 1, `epoch-${round}`));
        assertSame('a snapshot from before the journal began', undefined, await other.loadSnapshot('a', 'head'));
        const save = (): Promise<void> => store.saveSnapshot('a', 'head', '1');
        await save();
        await settleAll(round % 2 ? [save(), other.delete('a')] : [other.delete('a'), save()]);
      }
    },
  ),
};

/** A watch may miss an append, as when it is still connecting, so this appends more than once. */
async function postUntilHeard(store: CheckpointStore, id: string, heard: readonly Set<string>[]): Promise<void> {
  for (let length = 0; length < WATCH_TRIES; length++) {
    await store.append(id, length, [{ ...entry(length), type: 'message' }]);
    await new Promise((resolve) => setTimeout(resolve, WATCH_PAUSE_MS));
    if (heard.every((ids) => ids.has(id))) return;
  }
  throw new Error(`a listener heard of none of ${WATCH_TRIES} appends to ${show(id)}`);
}
