import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { FileCheckpointStore } from 'loopwright/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { processChecks } from './process-checks.mjs';
import { entries, entry, fileStore, listed, warnings } from './support.js';

const holdPath = (dir, token) => join(dir, `.loopwright-${token}.hold`);

function heardBy(store) {
  const heard = [];
  onTestFinished(store.watch((id) => heard.push(id)));
  return heard;
}

describe('across processes', () => {
  const open = () => {
    const dir = tempDir();
    return {
      store: new FileCheckpointStore(dir),
      source: `import { FileCheckpointStore } from 'loopwright/node';
        const store = new FileCheckpointStore(${JSON.stringify(dir)})`,
      records: () =>
        readdirSync(dir).map((name) => ({ token: name.slice(12, -5), holder: readFileSync(join(dir, name), 'utf8') })),
      put(token, holder, ageMs) {
        const at = new Date(Date.now() - ageMs);
        writeFileSync(holdPath(dir, token), holder);
        utimesSync(holdPath(dir, token), at, at);
      },
      drop: (token) => rmSync(holdPath(dir, token)),
    };
  };
  test.for(processChecks(open, { trustsLivingProcess: true }))('$name', ({ run }) =>
    expect(run()).resolves.toBeUndefined(),
  );
});

test('isHeld and watch create nothing, and a released hold leaves nothing', async () => {
  const dir = join(tempDir(), 'a', 'b');
  const store = new FileCheckpointStore(dir);
  heardBy(store);
  expect([await store.isHeld('t'), existsSync(dir)]).toEqual([false, false]);
  await store.hold('t');
  await store.release('t');
  expect(readdirSync(dir)).toEqual([]);
});

test('a release that fails ends the hold here at once, and removes the file when it can', async () => {
  const dir = join(tempDir(), 'journals');
  const store = new FileCheckpointStore(dir);
  await store.hold('t');
  renameSync(dir, `${dir}.away`);
  writeFileSync(dir, 'not a folder');
  await expect(store.release('t')).rejects.toMatchObject({ code: 'ENOTDIR' });
  rmSync(dir);
  renameSync(`${dir}.away`, dir);
  expect([await store.isHeld('t'), await new FileCheckpointStore(dir).isHeld('t')]).toEqual([false, false]);
  await expect.poll(() => readdirSync(dir)).toEqual([]);
});

test('watch follows a folder that is made late, removed and made again, or replaced', async () => {
  const dir = join(tempDir(), 'a', 'b');
  const store = new FileCheckpointStore(dir, { sync: false });
  const heard = heardBy(store);
  const remake = () => {
    rmSync(dir, { recursive: true });
    mkdirSync(dir);
  };
  const changes = {
    First: () => {},
    Remade: remake,
    Replaced: () => renameSync(join(dir, '..'), join(dir, '../../c')),
  };
  for (const [id, change] of Object.entries(changes)) {
    change();
    for (const n of [0, 1]) {
      heard.length = 0;
      await store.append(id, n, [entry(n)]);
      await expect.poll(() => heard).toContain(id);
    }
  }
});

test('watch reports a burst of appends once, and neither old journals nor other files', async () => {
  const { dir, store } = fileStore();
  await store.append('old', 0, entries(1));
  const heard = heardBy(store);
  const warned = warnings();
  writeFileSync(join(dir, `foreign-${'0'.repeat(24)}.jsonl`), '{"mine":true}\n');
  await store.hold('t');
  await store.release('t');
  for (const next of entries(50)) await store.append('Busy', next.n, [next]);
  await store.append('last', 0, entries(1));
  await expect.poll(() => heard).toContain('last');
  expect([heard, warned]).toEqual([['Busy', 'last'], []]);
});

test('a list with a prefix opens only the files whose names fit it', async () => {
  const { dir, store } = fileStore();
  const ids = ['$loopwright/child/["a","1"]', '$loopwright/child/["A","1"]', '$loopwright/trigger/a'];
  for (const id of ids) await store.append(id, 0, entries(1));
  writeFileSync(join(dir, `unreadable-${'0'.repeat(24)}.jsonl`), '{"mine":true}\n');
  const warned = warnings();
  expect([await listed({ list: () => store.list('$loopwright/child/["a",') }), warned]).toEqual([[ids[0]], []]);
  expect([await listed(store), warned.length]).toEqual([ids.toSorted(), 1]);
});
