// The fixture must open for as long as version 1 is supported. Never change its lines, or those of journal-v1.sql.
import { cpSync } from 'node:fs';
import { ExecutionLoop, readJournal, textOf } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { listed } from './support.js';

const ID = 'version-1';

function openCopy() {
  const dir = tempDir();
  cpSync('test/fixtures/journal-v1', dir, { recursive: true });
  return new FileCheckpointStore(dir);
}

test('the fixture has every kind of entry, ending and note of version 1', async () => {
  const entries = await openCopy().load(ID);
  const found = (pick) => [...new Set(entries.map(pick).filter(Boolean))].sort().join(' ');
  expect(found(({ v }) => v)).toBe('1');
  expect(found(({ type }) => type)).toBe(
    'approval claim compaction deliver end intent note reply result run steer usage wrap-up',
  );
  expect(found(({ ending }) => ending?.status)).toBe('completed failed paused stopped');
  expect(found(({ ending }) => ending?.status !== 'stopped' && ending?.reason)).toBe(
    'agent_declares_done approval context_overflow crash_loop empty_reply forked invalid_output model_error quota ' +
      'rate_limited refused store_error superseded suspended',
  );
  expect(found(({ source }) => source)).toBe('condition cut-off empty files output retry verify');
});

test('a version 1 journal folds to the same session as ever', async () => {
  const store = openCopy();
  expect(await listed(store)).toEqual([ID]);
  const entries = await store.load(ID);
  const length = entries.findIndex(({ ending }) => ending?.status === 'completed') + 1;
  const session = readJournal(entries.slice(0, length));

  expect(session).toMatchObject({
    ending: { status: 'completed', reason: 'agent_declares_done' },
    messageId: 'm1',
    usage: { inputTokens: 207, outputTokens: 23, cachedInputTokens: 50, cacheWriteTokens: 20, costUsd: 0.5 },
    iterations: [{ calls: { length: 5 } }, { text: 'Paid', afterUser: true }],
  });
  const brief = ({ role, content, name, status }) => (content ? `${role}: ${textOf(content)}` : `${name}: ${status}`);
  expect(session.messages.map(brief)).toEqual([
    'user: Earlier: counted to two',
    'user: Pay the invoice',
    'assistant: ',
    'scan: ok',
    'pay: unknown',
    'fetch: error',
    'mail: skipped',
    'wipe: denied',
    'user: Keep the receipt',
    ...['condition', 'empty', 'output', 'verify', 'retry'].map((source) => `user: Note: ${source}`),
    'assistant: Paid',
  ]);
  expect(session.messages[2].content.slice(0, 3)).toEqual([
    { type: 'reasoning', text: 'Look first', providerData: { signature: 'abc' } },
    { type: 'opaque', providerData: { item: 1 } },
    { type: 'tool-call', id: 'c1', name: 'scan', input: { page: 1 } },
  ]);
  expect(session.messages[3]).toMatchObject({ output: { total: '5 €' }, files: [{ data: 'iVBORw0KGgo=' }] });
});

test('a version 1 journal reads at each of its endings, and can be continued', async () => {
  const store = openCopy();
  const entries = await store.load(ID);
  for (const [index, { ending }] of entries.entries()) {
    if (ending) expect(readJournal(entries.slice(0, index + 1)).ending).toEqual(ending);
  }
  expect(textOf(readJournal(entries).messages.at(-2).content)).toBe('File this[file left out]');
  const loop = new ExecutionLoop({ model: scriptedModel(['Welcome']), store });
  expect(await loop.run('Thanks', { sessionId: ID })).toMatchObject({ status: 'completed', output: 'Welcome' });
});

test('an entry of a newer version is refused by name, and nothing is written after it', async () => {
  const store = openCopy();
  const entries = await store.load(ID);
  await store.append(ID, entries.length, [{ v: 3, epoch: entries[0].epoch, type: 'future' }]);
  const loop = new ExecutionLoop({ model: scriptedModel([]), store });
  const error = { code: 'unsupported_version', message: expect.stringContaining('format version 3') };
  expect(await loop.run('Hello', { sessionId: ID })).toMatchObject({ reason: 'store_error', error });
  expect(await store.load(ID)).toHaveLength(entries.length + 1);
});
