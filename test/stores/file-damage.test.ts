import { appendFileSync, readFileSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { entries, entry, fileStore, listed, steppingLoop, warnings } from './support.js';

/** Removing first is far quicker than overwriting, which makes ext4 flush the file. */
function replace(path, content) {
  rmSync(path);
  writeFileSync(path, content);
}

/** A journal of six entries, appended two at a time, so on lines 2 to 4 of its file. */
async function journal() {
  const { store, path } = fileStore();
  for (const n of [0, 2, 4]) await store.append('s', n, [entry(n), entry(n + 1)]);
  const rewrite = (change) => replace(path(), change(readFileSync(path(), 'utf8')));
  return { store, path: path(), rewrite };
}

async function expectToGoOn(store, length) {
  expect(await store.load('s')).toEqual(entries(length));
  await store.append('s', length, [entry(length)]);
  for (let from = 0; from <= length + 1; from++) {
    expect(await store.load('s', from)).toEqual(entries(length + 1).slice(from));
  }
  expect(await listed(store)).toEqual(['s']);
}

describe('a torn tail', () => {
  test('cut at every byte, a run resumes to its end and repeats no effect', { timeout: 240_000 }, async () => {
    const { store, path } = fileStore();
    const effects = [];
    const execute = ({ n }) => {
      effects.push(n);
      // A result that imitates the end of a line, with characters of several bytes.
      return { text: 'é😀\n], "sum":"00000000"}', list: [], sum: '00000000' };
    };
    const loop = () => steppingLoop({ store, steps: 2, execute });
    await loop().run('Go', { sessionId: 's' });
    const whole = readFileSync(path());
    const all = await store.load('s');
    const appends = whole.toString().split('\n').slice(1);

    // From the end backwards, so that each cut also removes what the last resume appended.
    for (let cut = whole.length; cut >= 0; cut--) {
      truncateSync(path(), cut);
      const text = whole.toString('utf8', 0, cut);
      const kept = appends.filter((line) => text.includes(line)).flatMap((line) => JSON.parse(line).entries);
      expect(await store.load('s')).toEqual(kept);
      if (cut % 100 === 0) expect(await listed(store)).toEqual(kept.length > 0 ? ['s'] : []);

      effects.length = 0;
      const result = await (kept.length > 0 ? loop().resume('s') : loop().run('Go', { sessionId: 's' }));
      expect(result).toMatchObject({ status: 'completed', output: 'done' });
      expect(effects).toEqual([0, 1].slice(kept.filter(({ type }) => type === 'intent').length));
      const reloaded = await store.load('s');
      expect(reloaded.slice(0, kept.length)).toEqual(kept);
      expect(reloaded.at(-1).ending).toEqual(all.at(-1).ending);
    }
  });

  test.for([
    ['zeros', '\0'.repeat(700)],
    ['a line whose start was never written', `${'\0'.repeat(40)}"n":6}], "sum":"12345678"}`],
    ['a line whose middle was never written', `\n{"v":1,"at":6,${'\0'.repeat(512)}}], "sum":"12345678"}`],
    ['a line whose last bytes were never written', `\n{"v":1,"at":6,"entries":[], "sum":"1234${'\0'.repeat(6)}`],
  ])('after a power cut, is set aside: %s', async ([, tail]) => {
    const { store, path } = await journal();
    appendFileSync(path, tail);
    await expectToGoOn(store, 6);
  });

  test('any mix of late losers and torn lines leaves the winners, from every position', async () => {
    const { store, path } = fileStore();
    const step = fc.record({ rival: fc.constantFrom('none', 'loses', 'torn'), pad: fc.nat(6000), late: fc.boolean() });
    const property = fc.asyncProperty(fc.array(step, { maxLength: 8 }), async (steps) => {
      await store.delete('s');
      await store.append('s', 0, entries(1));
      const expected = entries(1);
      let pending = '';
      for (const { rival, pad, late } of steps) {
        // The rival's line is written for the same position, taken out, and put back where a race would leave it.
        const before = readFileSync(path(), 'utf8');
        await store.append('s', expected.length, [entry('rival'), entry('.'.repeat(pad))]);
        const line = readFileSync(path(), 'utf8').slice(before.length);
        replace(path(), before);
        const winner = entry('.'.repeat(pad));
        await store.append('s', expected.length, [winner]);
        expected.push(winner);
        const own = readFileSync(path(), 'utf8').slice(before.length);
        if (rival === 'torn') replace(path(), before + line.slice(0, 1 + (pad % (line.length - 1))) + own);
        if (rival === 'loses') pending += line;
        if (!late) appendFileSync(path(), pending);
        if (!late) pending = '';
      }
      appendFileSync(path(), pending);
      for (let from = 0; from <= expected.length; from++) {
        expect(await store.load('s', from)).toEqual(expected.slice(from));
      }
    });
    await fc.assert(property, { seed: 9, numRuns: 60 });
  });
});

describe('damage', () => {
  test('a changed byte is an error that names the file and the line', async () => {
    const { store, path } = await journal();
    const whole = readFileSync(path);
    // Damage to the last line's own seal can look like a cut, so it is the one place left out.
    for (let at = 1; at < whole.lastIndexOf(', "sum"'); at++) {
      replace(path, whole.with(at, 0x7e));
      const line = whole.toString('utf8', 0, at).split('\n').length;
      const message = expect.stringContaining(`${path} is damaged at line ${line}:`);
      await expect(store.load('s')).rejects.toMatchObject({ code: 'damaged_journal', message });
      expect(await listed(store)).toEqual(['s']);
    }
  });

  test.for([
    ['a line removed', (text) => text.replace(/\n.*"at":2.*/, ''), 'line 3: entries 2 to 3 are missing'],
    ['the first line removed', (text) => text.replace(/\n.*/, ''), 'line 2: entries 0 to 1 are missing'],
    ['a line shortened', (text) => text.replace(/"n":3.*/, ''), 'line 3: entries 2 to 3 are missing'],
    ['the last line reformatted', (text) => text.replace(/, (?="sum":"\w+"}$)/, ','), 'line 4: its checksum'],
  ])('%s fails reads and appends, and changes nothing', async ([, change, problem]) => {
    const { store, path, rewrite } = await journal();
    rewrite(change);
    const damaged = readFileSync(path);
    const error = { code: 'damaged_journal', message: expect.stringContaining(problem) };
    await expect(store.append('s', 6, [entry(6)])).rejects.toMatchObject(error);
    const results = await steppingLoop({ store, steps: 1, execute: () => 0 }).resumeAll();
    expect(results).toMatchObject([{ sessionId: 's', status: 'failed', reason: 'store_error', error }]);
    expect(readFileSync(path)).toEqual(damaged);
  });

  test.for([
    ['indented', (lines) => lines.map((line) => JSON.stringify(line, null, 2)).join('\n')],
    ['as one array', (lines) => JSON.stringify(lines, null, 2)],
    ['with CR alone', (lines) => lines.map((line) => JSON.stringify(line)).join('\r')],
  ])('a file rewritten %s is an error, and never an empty journal', async ([, format]) => {
    const { store, rewrite } = await journal();
    rewrite((text) => format(JSON.parse(`[${text.trim().replaceAll('\n', ',')}]`)));
    await expect(store.load('s')).rejects.toMatchObject({ code: 'damaged_journal' });
    expect(await listed(store)).toEqual(['s']);
  });

  test('a newer file format is refused by name', async () => {
    const { store, rewrite } = await journal();
    rewrite((text) => `${text}\n{"v":2,"whatever":"comes"}`);
    const error = {
      code: 'unsupported_version',
      message: expect.stringMatching(/^Line \d+ of .*\.jsonl has format version 2/),
    };
    await expect(store.load('s')).rejects.toMatchObject(error);
    await expect(store.append('s', 6, [entry(6)])).rejects.toMatchObject(error);
  });
});

describe('a list', () => {
  /** The journal `id`, spoilt by `spoil`, beside a session that crashed. Gives what `resumeAll` makes of the two. */
  async function resumeBeside(id, spoil) {
    const { store, path } = fileStore();
    await store.append(id, 0, entries(1));
    const spoilt = path();
    spoil(spoilt);
    const loop = (own) => steppingLoop({ store: own, steps: 1, execute: () => 0 });
    const append = (key, at, added) => (at > 0 ? Promise.reject(new Error('Killed')) : store.append(key, at, added));
    await loop({ load: () => [], append, list() {}, delete() {} }).run('Go', { sessionId: 'sound' });
    const warned = warnings();
    const results = await loop(store).resumeAll();
    return { spoilt, warned, endings: Object.fromEntries(results.map(({ sessionId, reason }) => [sessionId, reason])) };
  }
  const rewrite = (change) => (path) => replace(path, change(readFileSync(path, 'utf8')));
  // Permissions do not bind root, and a link to itself does.
  const lockOut = (path) => {
    rmSync(path);
    symlinkSync(path, path);
  };

  test.for([
    ['cannot be opened', 'plain', lockOut],
    ['was indented', 'Not Plain', rewrite((text) => JSON.stringify(JSON.parse(text), null, 2))],
    ['is damaged just after its id', 'Not Plain', rewrite((text) => text.replace('"entries"', '~entries"'))],
  ])('gives a journal that %s, so that its failure is reported and the rest resume', async ([, id, spoil]) => {
    const { endings, warned } = await resumeBeside(id, spoil);
    expect([endings, warned]).toEqual([{ [id]: 'store_error', sound: 'agent_declares_done' }, []]);
  });

  test.for([
    ['cannot be opened', lockOut, 'ELOOP'],
    ['has lost its id', rewrite((text) => text.replace('Not Plain', 'Not Plai~')), 'damaged or renamed'],
  ])('warns of a journal that %s and cannot be named, and the rest resume', async ([, spoil, cause]) => {
    const { endings, warned, spoilt } = await resumeBeside('Not Plain', spoil);
    expect(endings).toEqual({ sound: 'agent_declares_done' });
    expect(warned).toEqual([expect.stringContaining(spoilt)]);
    expect(warned[0]).toContain(cause);
  });
});

test.for([
  ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
  ['a final newline', (text) => `${text}\n`],
  ['no first empty line', (text) => text.trim()],
  ['a byte order mark', (text) => `\ufeff${text.trim()}\r\n`],
  ['empty lines and trailing spaces', (text) => text.replaceAll('\n', '  \n \n')],
])('a journal that an editor saved with %s opens and goes on', async ([, change]) => {
  const { store, rewrite } = await journal();
  rewrite(change);
  await expectToGoOn(store, 6);
});
