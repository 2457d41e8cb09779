import { ConflictError, MemoryCheckpointStore } from 'loopwright';
import { storeContract } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';

describe('MemoryCheckpointStore', () => {
  test.each(storeContract(() => new MemoryCheckpointStore()))('$name', async ({ run }) => {
    await expect(run()).resolves.toBeUndefined();
  });
});

/** A sound store, but for the one part that `flaw` replaces. */
function storeWith(flaw = {}, journals = new Map()) {
  const parts = {
    key: (id) => id,
    encode: (entry) => JSON.stringify(entry),
    decode: (line) => JSON.parse(line),
    fits: (length, expected) => length === expected,
    sameEpoch: (one, other) => one === other,
    conflict: (id) => new ConflictError(id),
    slice: (lines, from) => lines.slice(from),
    ...flaw,
  };
  const linesOf = (id) => journals.get(parts.key(id))?.lines ?? [];
  const save = (id, lines) => journals.set(parts.key(id), { id, lines });
  return {
    journals,
    load: async (id, from = 0) => parts.slice(linesOf(id), from).map(parts.decode),
    async append(id, expected, entries) {
      const lines = linesOf(id);
      if (flaw.createsEarly) save(id, lines);
      if (!parts.fits(lines.length, expected)) throw parts.conflict(id);
      if (entries.length === 0) return;
      if (lines[0] && !parts.sameEpoch(parts.decode(lines[0]).epoch, entries[0].epoch)) throw parts.conflict(id);
      if (flaw.yields) await null;
      if (!flaw.oneByOne) return void save(id, [...lines, ...entries.map(parts.encode)]);
      for (const entry of entries) {
        save(id, [...linesOf(id), parts.encode(entry)]);
        await null;
      }
    },
    async *list() {
      for (const { id, lines } of [...journals.values()]) yield* flaw.listsRows ? lines.map(() => id) : [id];
    },
    async delete(id) {
      if (flaw.strictDelete && !journals.has(id)) throw new Error('ENOENT');
      for (const key of [...journals.keys()]) {
        if (flaw.deletesByPrefix ? key.startsWith(id) : key === parts.key(id)) journals.delete(key);
      }
    },
  };
}

async function failures(...contract) {
  const messages = [];
  for (const { run } of storeContract(...contract)) await run().catch((error) => messages.push(error.message));
  return messages.join('\n');
}

const sortKeys = (_, value) => (value?.zebra ? Object.fromEntries(Object.entries(value).sort()) : value);

test('the store that the broken ones derive from passes', async () => {
  expect(await failures(storeWith, { reopen: (store) => storeWith({}, store.journals) })).toBe('');
});

test.each([
  ['never compares the length', { fits: () => true }, 'behind the end'],
  ['allows a gap', { fits: (length, expected) => expected >= length }, 'past the end'],
  ['checks, waits, then writes', { yields: true }, 'number of winners at position 0: expected 1, got 8'],
  ['ignores the epoch', { sameEpoch: () => true }, 'deleted and begun again'],
  ['writes entries one by one', { oneByOne: true }, 'fails part-way'],
  ['shows half a batch', { oneByOne: true }, 'all of a batch or none'],
  ['creates a journal on a conflict', { createsEarly: true }, 'deleted journal conflicts and creates nothing'],
  ['throws its own error', { conflict: () => new Error('duplicate key') }, 'ConflictError, not with: duplicate key'],
  ['ignores `from`', { slice: (lines) => lines }, 'position `from`'],
  ['folds letter case', { key: (id) => id.toLowerCase() }, 'letter case'],
  ['normalises Unicode', { key: (id) => id.normalize() }, 'Unicode form'],
  ['cuts an id at NUL', { key: (id) => id.split('\0')[0] }, 'NUL'],
  ['encodes ids as UTF-8', { key: (id) => Buffer.from(id).toString('hex') }, 'lone surrogates'],
  ['replaces slashes', { key: (id) => id.replaceAll('/', '_') }, 'path syntax'],
  ['truncates ids', { key: (id) => id.slice(0, 255) }, 'very long'],
  ['sorts keys', { encode: (entry) => JSON.stringify(entry, sortKeys) }, 'keys in order'],
  ['drops NUL from text', { encode: (entry) => JSON.stringify(entry).replace('a\\u0000b', 'ab') }, 'at [0].value[1]'],
  ['truncates entries', { encode: (entry) => JSON.stringify(entry).slice(0, 65_535) }, 'megabytes'],
  ['keeps references', { encode: (entry) => entry, decode: (entry) => ({ ...entry }) }, 'changing an appended'],
  ['lists an id for every row', { listsRows: true }, 'every id once'],
  ['deletes by prefix', { deletesByPrefix: true }, 'delete removes one journal'],
  ['refuses to delete an unknown id', { strictDelete: true }, 'ENOENT'],
])('it catches a store that %s', async (_, flaw, message) => {
  expect(await failures(() => storeWith(flaw))).toContain(message);
});

/** A memory store whose methods are its own, so that a test can replace or remove some. */
function memoryWith(replace) {
  const memory = new MemoryCheckpointStore();
  const methods = [
    'load',
    'append',
    'list',
    'delete',
    'hold',
    'release',
    'isHeld',
    'watch',
    'saveSnapshot',
    'loadSnapshot',
  ];
  const store = Object.fromEntries(methods.map((name) => [name, memory[name].bind(memory)]));
  return { ...store, ...replace(store) };
}

function oneHoldAtATime() {
  const held = [];
  return {
    hold: async (token) => void held.splice(0, 1, token),
    release: async () => void held.pop(),
    isHeld: async (token) => held.includes(token),
  };
}

const holdsAsJournals = (store) => ({
  hold: (token) => store.append(`hold/${token}`, 0, [{ v: 1, epoch: 'e', type: 'hold' }]),
  release: (token) => store.delete(`hold/${token}`),
  isHeld: async (token) => (await store.load(`hold/${token}`)).length > 0,
});

function watchThatNeverEnds(store) {
  const watch = (listener) => {
    store.watch(listener);
    return () => {};
  };
  return { watch };
}

function oneListenerAtATime(store) {
  let end = () => {};
  const watch = (listener) => {
    end();
    end = store.watch(listener);
    return end;
  };
  return { watch };
}

function snapshotsInAMap(keyOf = (id, name) => JSON.stringify([id, name])) {
  const saved = new Map();
  return {
    saveSnapshot: async (id, name, text) => void saved.set(keyOf(id, name), text),
    loadSnapshot: async (id, name) => saved.get(keyOf(id, name)),
  };
}

const cutsAtOne = (store) => ({
  load: async (id, from, max) => (await store.load(id, from)).slice(0, max ? 1 : undefined),
});
const countsBytes = (store) => ({ load: (id, from, max) => store.load(id, from, max && max / 3) });
const cutsSnapshots = (store) => ({
  saveSnapshot: (id, name, text) => store.saveSnapshot(id, name, text.slice(0, 65_535)),
});

test.concurrent.for([
  ['gives a page of one entry', cutsAtOne, 'with maxBytes 1:'],
  ['ends a page too soon', countsBytes, 'with maxBytes 600'],
  ['saves snapshots and cannot load them', () => ({ loadSnapshot: undefined }), 'both saveSnapshot and loadSnapshot'],
  ['truncates snapshots', cutsSnapshots, 'comes back exactly until'],
  ['keeps one snapshot a journal', () => snapshotsInAMap((id) => id), 'at-1 of "job"'],
  ['keeps a snapshot without its journal', () => snapshotsInAMap(), 'a snapshot of no journal'],
  ['has hold without release', () => ({ release: undefined }), 'all of hold, release and isHeld'],
  ['calls every token held', () => ({ isHeld: async () => true }), 'isHeld before hold'],
  ['forgets a hold', () => ({ hold: async () => {} }), 'isHeld after hold'],
  ['never releases', () => ({ release: async () => {} }), 'isHeld after release'],
  ['keeps one hold at a time', oneHoldAtATime, 'each hold ends on its own'],
  ['lists its holds', holdsAsJournals, 'a hold is not a journal'],
  ['reports a changed id', (s) => ({ watch: (hear) => s.watch((id) => hear(id.toLowerCase())) }), 'heard of none'],
  ['keeps one listener at a time', oneListenerAtATime, 'heard of none'],
  ['cannot end a watch', watchThatNeverEnds, 'a listener that was ended'],
  ['lists too little for a prefix', (s) => ({ list: (prefix) => s.list(prefix?.toLowerCase()) }), 'the prefix "A"'],
])('it catches a store that %s', async ([, replace, message], { expect }) => {
  expect(await failures(() => memoryWith(replace))).toContain(message);
});

test('`reopen` catches holds that other processes cannot see', async () => {
  const reopen = (store) => memoryWith(() => ({ ...store, isHeld: async () => false }));
  expect(await failures(() => memoryWith(() => ({})), { reopen })).toContain('isHeld after hold');
});

test('`reopen` catches a store that trusts its own cache', async () => {
  const caching = (journals) => {
    const store = storeWith({}, journals);
    const cache = new Map();
    const load = async (id, from = 0) => {
      if (!cache.get(id)?.length) cache.set(id, await store.load(id));
      return structuredClone(cache.get(id).slice(from));
    };
    return { ...store, load };
  };
  expect(await failures(caching, { reopen: (store) => caching(store.journals) })).toContain('order they were appended');
});

test('every store is closed once, even when its check fails', async () => {
  const open = new Set();
  const create = () => [...open.add(storeWith())].at(-1);
  expect(await failures(create, { reopen: create, close: (store) => expect(open.delete(store)).toBe(true) })).not.toBe(
    '',
  );
  expect(open.size).toBe(0);
});

test('misuse is named', () => {
  expect(() => storeContract(new MemoryCheckpointStore())).toThrow(/create/);
  expect(() => storeContract(storeWith, { reOpen() {} })).toThrow(/reOpen/);
});
