import { execFile } from 'node:child_process';
import fs, { existsSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { FileCheckpointStore } from 'loopwright/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { longChecks } from './long-checks.mjs';
import { entries, entry, fileStore, listed, warnings } from './support.js';

test.for(longChecks)('$name', ({ run }) => expect(run(fileStore().store)).resolves.toBeUndefined());

function spyOn(module, name) {
  const spy = vi.spyOn(module, name);
  syncBuiltinESMExports();
  onTestFinished(() => {
    spy.mockRestore();
    syncBuiltinESMExports();
  });
  return spy;
}

/** A line as `docs/reference/formats.md` describes it, with its leading newline. */
function lineOf(at, byte, added) {
  const by = crypto.randomUUID().slice(-12);
  const body = JSON.stringify({ v: 1, at, byte, by, entries: added }).slice(0, -1);
  return `\n${body}, "sum":"${crc32(body).toString(16).padStart(8, '0')}"}`;
}

describe('pages', () => {
  const padded = (n) => ({ ...entry(n), text: '.'.repeat(1000) });
  async function longJournal(length, change = (text) => text) {
    const { store, path } = fileStore();
    for (let n = 0; n < length; n++) await store.append('s', n, [padded(n)]);
    writeFileSync(path(), change(readFileSync(path(), 'utf8')));
    const reads = spyOn(fs, 'readSync');
    return {
      store,
      size: statSync(path()).size,
      bytesRead: () => reads.mock.results.reduce((sum, { value }) => sum + value, 0),
    };
  }

  test.for([1, 3000, 7000])('a page from %i reads a small part of the file', async (from) => {
    const { store, size, bytesRead } = await longJournal(10_000);
    expect(await store.load('s', from, 1)).toEqual([padded(from), padded(from + 1)]);
    expect(bytesRead()).toBeGreaterThan(0);
    expect(bytesRead()).toBeLessThan(size / 20);
  });

  test.for([
    ['as it was written', (text) => text],
    ['that an editor saved with CRLF', (text) => text.replaceAll('\n', '\r\n')],
  ])('a file %s is read through in pages about once', async ([, change]) => {
    const { store, size, bytesRead } = await longJournal(10_000, change);
    const seen = [];
    for (let from = 0; seen.length < 10_000; from = seen.length - 1) {
      for (const { n } of await store.load('s', from, 400_000)) seen[n] = n;
    }
    expect(seen).toEqual(entries(10_000).map(({ n }) => n));
    expect(bytesRead()).toBeLessThan(size * 2);
  });

  test('among rivals, torn lines and lines of any size, every page holds the winners', async () => {
    const { store, path } = fileStore();
    const pad = fc.oneof({ weight: 30, arbitrary: fc.nat(5000) }, { weight: 1, arbitrary: fc.nat(700_000) });
    const step = fc.record({
      pad,
      rival: fc.constantFrom('none', 'torn', 'late'),
      flush: fc.boolean(),
      count: fc.nat(2),
    });
    const property = fc.asyncProperty(fc.array(step, { minLength: 30, maxLength: 60 }), async (steps) => {
      await store.delete('s');
      await store.append('s', 0, entries(1));
      const winners = entries(1);
      let [text, late] = [readFileSync(path(), 'utf8'), ''];
      for (const { pad, rival, flush, count } of steps) {
        const added = [...entries(count), entry(`${winners.length}`.padEnd(pad))];
        const [own, other] = [added, [entry('rival')]].map((one) => lineOf(winners.length, text.length, one));
        if (flush) [text, late] = [text + late, ''];
        if (rival === 'torn') text += other.slice(0, 1 + (pad % (other.length - 1)));
        if (rival === 'late') late += other;
        text += own;
        winners.push(...added);
      }
      writeFileSync(path(), text + late);
      for (let from = 0; from <= winners.length; from++) {
        const page = await store.load('s', from, 1);
        expect(page).toEqual(winners.slice(from, from + Math.max(2, page.length)));
      }
      await store.append('s', winners.length, [entry('last')]);
    });
    await fc.assert(property, { seed: 14, numRuns: 15 });
  });

  test('a file over 2 GiB is listed, read and appended to', async () => {
    const { store, path } = fileStore();
    await store.append('s', 0, entries(1));
    // Zeros, as a power cut leaves them, make the file long and take no room on the disk.
    for (let n = 1; n <= 45; n++) {
      const size = statSync(path()).size + 100_000_000;
      truncateSync(path(), size);
      fs.appendFileSync(path(), lineOf(n, size, [entry(n)]) + (n === 45 ? '' : '\n'));
    }
    await store.append('s', 46, [entry(46)]);
    expect([await store.load('s', 44), await listed(store)]).toEqual([entries(47).slice(44), ['s']]);
    expect(await store.load('s', 22, 1)).toEqual([entry(22), entry(23)]);
  });

  test('a file with no line breaks is damaged, however large', async () => {
    const { store, path } = fileStore();
    await store.append('Not Plain', 0, entries(1));
    writeFileSync(path(), '{"id":"Not Plain"');
    truncateSync(path(), 600_000_000);
    await expect(store.load('Not Plain')).rejects.toMatchObject({ code: 'damaged_journal' });
    expect(await listed(store)).toEqual(['Not Plain']);
  });
});

describe('snapshots', () => {
  test('are private, wake no watch, and leave nothing after a delete. A miss creates nothing', async () => {
    const { dir, store, path } = fileStore();
    await store.saveSnapshot('s', 'head', '1');
    expect([await store.loadSnapshot('s', 'head'), readdirSync(dir)]).toEqual([undefined, []]);
    await store.append('s', 0, entries(1));
    const [heard, warned] = [[], warnings()];
    onTestFinished(store.watch((id) => heard.push(id)));
    await store.saveSnapshot('s', 'head', '1');
    const folder = path().replace(/jsonl$/, 'snapshots');
    expect(readdirSync(folder)).toEqual(['head.json']);
    expect([folder, join(folder, 'head.json')].map((one) => statSync(one).mode & 0o777)).toEqual([0o700, 0o600]);
    await store.append('later', 0, entries(1));
    await expect.poll(() => heard).toEqual(['later']);
    expect([await listed(store), warned]).toEqual([['later', 's'], []]);
    for (const id of ['s', 'later']) await store.delete(id);
    expect(readdirSync(dir)).toEqual([]);
  });

  test('that another process keeps saving are never seen in part, and do not outlive a delete', async () => {
    const { dir, store } = fileStore();
    const text = JSON.stringify('.'.repeat(50_000));
    const ids = entries(40).map(({ n }) => `s${n}`);
    for (const id of ids) await store.append(id, 0, entries(1));
    const program = `import { FileCheckpointStore } from 'loopwright/node';
      const store = new FileCheckpointStore(process.argv[1]);
      for (const id of ${JSON.stringify(ids)}) {
        while ((await store.load(id)).length > 0) await store.saveSnapshot(id, 'head', JSON.stringify('.'.repeat(50_000)));
      }`;
    const saving = promisify(execFile)(process.execPath, ['--input-type=module', '-e', program, dir]);
    onTestFinished(() => void saving.child.kill());
    for (const id of ids) {
      await expect.poll(() => store.loadSnapshot(id, 'head'), { interval: 1 }).toBeDefined();
      for (let read = 0; read < 20; read++) expect((await store.loadSnapshot(id, 'head')) === text).toBe(true);
      await store.delete(id);
    }
    await saving;
    expect(readdirSync(dir)).toEqual([]);
  });
});

test('searches of a large folder share one reading of it, until any store creates a journal', async () => {
  vi.useFakeTimers({ toFake: ['performance', 'setTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const { dir, store } = fileStore();
  for (let n = 0; n < 2100; n++) await store.append(`s${n}`, 0, entries(1));
  const search = (prefix) => listed({ list: () => store.list(prefix) });
  const readings = spyOn(fs.promises, 'readdir');
  for (let n = 0; n < 20; n++) {
    expect(await search(`child/${n}`)).toEqual([]);
    await store.delete(`s${n}`);
  }
  expect(readings).toHaveBeenCalledTimes(2);
  await store.delete('s2091');
  expect(await search('s209')).toEqual(['s209', 's2090', ...[2, 3, 4, 5, 6, 7, 8, 9].map((n) => `s209${n}`)]);

  await new FileCheckpointStore(dir).append('child/1', 0, entries(1));
  expect(existsSync(join(dir, '.loopwright-listed'))).toBe(false);
  expect(await search('child/')).toEqual(['child/1']);

  const backup = fileStore();
  await backup.store.append('child/2', 0, entries(1));
  fs.cpSync(backup.dir, dir, { recursive: true });
  vi.advanceTimersByTime(5000);
  expect(await search('child/')).toEqual(['child/1', 'child/2']);
});
