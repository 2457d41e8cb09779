// Never change the fixture's lines. test/fixtures/write-journal-v2.mjs adds a session for a new kind of entry.
import { cpSync, readFileSync } from 'node:fs';
import { ExecutionLoop, readJournal } from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { FAILURES } from '../../src/journal/ending.js';
import { CAUSES, NOTE_SOURCES } from '../../src/journal/entry.js';
import { foldsOf } from '../fixtures/folds.mjs';
import folds from '../fixtures/journal-v2.json' with { type: 'json' };
import { fileStore } from './support.js';

function openCopy() {
  const { dir, store } = fileStore();
  cpSync('test/fixtures/journal-v2', dir, { recursive: true });
  return store;
}

const journalsOf = (store) => Promise.all(Object.keys(folds).map((id) => store.load(id)));

/** The literals that the format's types allow for a field. Types are gone at run time, so this reads their source. */
function declared(field) {
  const unions = ['entry', 'ending']
    .map((name) => readFileSync(`src/journal/${name}.ts`, 'utf8'))
    .join()
    .matchAll(new RegExp(`readonly ${field}: ('[^;}]+)`, 'g'));
  return [...unions].flatMap(([, union]) => union.match(/[\w-]+/g));
}

const REASONS = [...declared('reason'), ...FAILURES];

test('the fixture has every kind of entry, ending, note and cause', async () => {
  const entries = (await journalsOf(openCopy())).flat();
  const found = (pick) => new Set(entries.map(pick).filter(Boolean));
  expect(found(({ v }) => v)).toEqual(new Set([2]));
  expect(found(({ type }) => type)).toEqual(new Set(declared('type')));
  expect(found(({ ending }) => ending?.status)).toEqual(new Set(declared('status')));
  // A run whose store has failed writes no ending.
  const stored = REASONS.filter((reason) => reason !== 'store_error');
  expect(found(({ ending }) => ending?.status !== 'stopped' && ending?.reason)).toEqual(new Set(stored));
  expect(found(({ source }) => source)).toEqual(new Set(NOTE_SOURCES));
  expect(found(({ cause }) => cause)).toEqual(new Set(CAUSES));
});

test('the manual names every kind of entry, ending, note and cause', () => {
  const manual = readFileSync('docs/journal.md', 'utf8');
  const names = [...declared('type'), ...REASONS, ...NOTE_SOURCES, ...CAUSES];
  expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});

test('version 2 journals fold to the same sessions as ever', async () => {
  expect(await foldsOf(openCopy())).toEqual(folds);
});

test('a version 2 journal has a sendable history after each of its entries', async () => {
  for (const entries of await journalsOf(openCopy())) {
    for (let length = entries.findIndex(({ type }) => type === 'run') + 1; length <= entries.length; length++) {
      expect(historyProblem(readJournal(entries.slice(0, length)).messages)).toBeUndefined();
    }
  }
});

test.for(Object.keys(folds).filter((id) => !id.startsWith('$')))(
  'the session %s can be continued',
  async (sessionId) => {
    const model = async () => ({ content: [{ type: 'text', text: 'Welcome' }], finish: 'stop' });
    const loop = new ExecutionLoop({ model, store: openCopy() });
    expect(await loop.run('Thanks', { sessionId })).toMatchObject({ status: 'completed', output: 'Welcome' });
  },
);
