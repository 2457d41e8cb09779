import { execFile } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { FileCheckpointStore } from 'loopwright/node';
import { storeContract } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { raceProcesses } from '../crash/race.mjs';
import { tempDir } from '../support/temp-dir.js';
import { entries, entry, fileStore, listed, steppingLoop, warnings } from './support.js';

/** Runs a program against the built package under a `ulimit`, and parses what it prints. */
async function underLimit(limit, program, dir) {
  const source = `import { ExecutionLoop, maxIterations, tool } from 'loopwright';
    import { FileCheckpointStore } from 'loopwright/node';
    const store = new FileCheckpointStore(process.argv[1]); ${program}`;
  const command = [process.execPath, '--input-type=module', '-e', source, dir];
  return JSON.parse((await promisify(execFile)('sh', ['-c', `ulimit ${limit}; exec "$@"`, 'sh', ...command])).stdout);
}

describe('the contract', () => {
  let dir = '';
  const reopen = () => new FileCheckpointStore(dir);
  const create = () => {
    dir = join(tempDir(), 'journals');
    return reopen();
  };
  test.for(storeContract(create, { reopen }))('$name', ({ run }) => expect(run()).resolves.toBeUndefined());
});

describe('files', () => {
  test('are private, and nothing exists before the first write', async () => {
    const dir = join(tempDir(), 'a', 'b');
    const store = new FileCheckpointStore(dir);
    await store.delete('s');
    await store.append('s', 0, []);
    await expect(store.append('s', 1, [entry(1)])).rejects.toMatchObject({ code: 'conflict' });
    expect([await store.load('s'), await listed(store), existsSync(dir)]).toEqual([[], [], false]);

    await store.append('Nightly Digest', 0, entries(1));
    const [name] = readdirSync(dir);
    expect(name).toMatch(/^nightly_digest-[0-9a-f]{24}\.jsonl$/);
    expect([dir, join(dir, name)].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  });

  test('any id gets a portable name of its own inside the folder', async () => {
    const ids = ['.', '..', '../x', '/etc/x', 'a\\b', 'a\0b', '\ud800', '\ud801', '\ufffd', 'A', 'a', 'con', 'NUL.txt'];
    ids.push('é', 'e\u0301', ' ', '-rf', 'a\nb', '\u2028', 'x'.repeat(10_000), `${'x'.repeat(10_000)}y`);
    ids.push('","entries":', '], "sum":"00000000"}', 'ends with \\');
    const { dir, store } = fileStore();
    for (const [n, id] of ids.entries()) await store.append(id, 0, [entry(n)]);

    expect(await listed(new FileCheckpointStore(dir))).toEqual(ids.toSorted());
    for (const [n, id] of ids.entries()) expect(await store.load(id)).toEqual([entry(n)]);
    for (const name of readdirSync(dir)) expect(name).toMatch(/^[a-z0-9_][a-z0-9_-]{25,89}\.jsonl$/);
  });

  test('foreign files are neither listed nor touched', async () => {
    const { dir, store, path } = fileStore();
    await store.append('s', 0, entries(1));
    const journal = path();
    for (const name of [`${journal}.bak`, join(dir, `s-${'0'.repeat(24)}.jsonl`)]) copyFileSync(journal, name);
    mkdirSync(join(dir, `folder-${'0'.repeat(24)}.jsonl`));
    writeFileSync(join(dir, 's.jsonl'), '{"mine":true}\n');
    const warned = warnings();
    expect(await listed(store)).toEqual(['s']);
    expect(warned).toEqual([expect.stringContaining(`s-${'0'.repeat(24)}.jsonl`)]);
    await store.delete('s');
    expect([await listed(store), readdirSync(dir).length]).toEqual([[], 4]);
  });

  test('a journal begun again to the same length and size shuts the old writer out', async () => {
    const { dir, store } = fileStore();
    await store.append('s', 0, entries(2, 'old'));
    const other = new FileCheckpointStore(dir);
    await other.delete('s');
    await other.append('s', 0, entries(2, 'new'));
    await expect(store.append('s', 2, [entry(2, 'old')])).rejects.toMatchObject({ code: 'conflict' });
    expect(await store.load('s')).toEqual(entries(2, 'new'));
  });

  test('an append and a read near the end do not look at the rest', async () => {
    const { store, path } = fileStore();
    for (const next of entries(500)) await store.append('s', next.n, [next]);
    writeFileSync(path(), readFileSync(path(), 'utf8').replace('"n":490', '"n":409'));
    await store.append('s', 500, [entry(500)]);
    expect(await store.load('s', 499)).toEqual([entry(499), entry(500)]);
    await expect(store.load('s')).rejects.toMatchObject({ code: 'damaged_journal' });
  });

  test('1,000 steps with 1 KB results take the same room each', async () => {
    const { store, path } = fileStore();
    const sizes = [];
    const execute = ({ n }) => {
      if (n % 500 === 0) sizes.push(statSync(path()).size);
      return String(n).padEnd(1024, '.');
    };
    const loop = steppingLoop({ store, steps: 1001, execute });
    expect(await loop.run('Go', { sessionId: 's' })).toMatchObject({ status: 'completed' });
    for (const half of [1, 2]) expect((sizes[half] - sizes[half - 1]) / 500).toBeLessThan(1700);
    expect(await listed(loop.sessions)).toEqual(['s']);
    await loop.sessions.delete('s');
    expect(await listed(store)).toEqual([]);
  });
});

describe('processes', () => {
  test('of four that race, exactly one wins each position', async () => {
    const dir = tempDir();
    const storesUrl = new URL('../crash/stores.mjs', import.meta.url).href;
    const won = await raceProcesses({ storesUrl, storeName: 'file', dir, length: 400 });
    expect(won).toEqual(entries(400).map(({ n }) => n));
    expect(await new FileCheckpointStore(join(dir, 'journals')).load('race')).toEqual(entries(400));
  });

  test('1,000 runs at once fit in 128 file handles, and leave none open', { timeout: 240_000 }, async () => {
    const program = `import { readdirSync } from 'node:fs';
      const model = async () => ({ content: [{ type: 'text', text: 'ok' }], finish: 'stop' });
      const loop = new ExecutionLoop({ model, store });
      await loop.run('Go');
      const before = readdirSync('/dev/fd').length;
      const results = await Promise.all(Array.from({ length: 1000 }, (_, n) => loop.run('Go', { sessionId: 's' + n })));
      const statuses = [...new Set(results.map(({ status }) => status))];
      console.log(JSON.stringify({ statuses, leaked: readdirSync('/dev/fd').length - before }));`;
    expect(await underLimit('-n 128', program, tempDir())).toEqual({ statuses: ['completed'], leaked: 0 });
  });

  test('a list that runs out of file handles fails, and passes over no journal', async () => {
    const program = `import { openSync } from 'node:fs';
      for (const id of ['One', 'Two']) await store.append(id, 0, [{ v: 1, epoch: 'e', type: 'test' }]);
      const ids = store.list()[Symbol.asyncIterator]();
      const { stdout } = process;
      await ids.next();
      try { for (;;) openSync('/dev/null'); } catch {}
      stdout.write(JSON.stringify(await ids.next().catch(({ code }) => code)));`;
    expect(await underLimit('-n 128', program, tempDir())).toBe('EMFILE');
  });

  test('a write cut short by a full disk ends the run as store_error, and it resumes once there is room', async () => {
    const program = `const started = [];
      const model = async ({ messages: { length } }) =>
        ({ content: [{ type: 'tool-call', id: 'kq7Xw2Lp9Zr4' + (length >> 1), name: 'step', input: { n: length >> 1 } }], finish: 'tool-calls' });
      const step = tool({ input: { type: 'object' }, execute: ({ n }) => started.push(n) });
      const loop = new ExecutionLoop({ model, store, tools: { step }, stopWhen: [maxIterations(100)] });
      const { reason, error } = await loop.run('Go', { sessionId: 's' });
      console.log(JSON.stringify({ reason, message: error.message, started }));`;
    const { dir, store } = fileStore();
    const { reason, message, started } = await underLimit('-f 8', program, dir);
    expect(reason).toBe('store_error');
    expect(message).toMatch(/Only \d+ of \d+ bytes|EFBIG/);
    const intents = (await store.load('s')).filter(({ type }) => type === 'intent');
    expect(intents.map(({ callId }) => callId)).toEqual(started.map((n) => `kq7Xw2Lp9Zr4${n}`));

    const loop = steppingLoop({ store, steps: 50, execute: ({ n }) => started.push(n) });
    expect(await loop.resume('s')).toMatchObject({ status: 'completed' });
    expect(started).toEqual(entries(50).map(({ n }) => n));
  });
});

test.for([
  ['dir', () => new FileCheckpointStore('')],
  ['fsync', () => new FileCheckpointStore('x', { fsync: false })],
  ['sync', () => new FileCheckpointStore('x', { sync: 'no' })],
  ['id', () => fileStore().store.load('')],
  ['from', () => fileStore().store.load('s', -1)],
  ['expectedLength', () => fileStore().store.append('s', Number.NaN, entries(1))],
])('a bad %s is refused by name', async ([key, misuse]) => {
  const refusal = { code: 'invalid_option', message: expect.stringContaining(key) };
  await expect(Promise.resolve().then(misuse)).rejects.toMatchObject(refusal);
});
