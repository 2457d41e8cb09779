import assert from 'node:assert/strict';
import { test } from 'node:test';
import { summaryCompaction } from '../../src/index.js';
import { blockOf, dollars, PromptCache } from './prompt-cache.js';
import { atFullLength, replay } from './replay.js';

const block = (letter: string, tokens: number) => blockOf(letter.repeat(tokens * 4));
const [a, b, c, d] = [block('a', 1000), block('b', 200), block('c', 30), block('d', 4)];

function steps(count: number, resultTokens: number) {
  return Array.from({ length: count }, (_, index) => ({
    calls: [{ name: 'read', input: { index }, output: `${index}`.padEnd(resultTokens * 4, 'x'), isError: false }],
  }));
}

test('a prompt reads its known prefix, and writes all from the first change on', () => {
  const cache = new PromptCache();
  assert.deepEqual(cache.send([a, b]), { read: 0, written: 1200 });
  assert.deepEqual(cache.send([a, b, c]), { read: 1200, written: 30 });
  assert.deepEqual(cache.send([a, d, c]), { read: 1000, written: 34 });
  assert.deepEqual(cache.send([a, b, d]), { read: 1200, written: 4 });
  assert.deepEqual(cache.send([b, c]), { read: 0, written: 230 });
});

test('each kind of token has its price', () => {
  assert.equal(dollars({ read: 10_000_000, written: 2_000_000, output: 100_000 }), 3 + 7.5 + 1.5);
});

test('a shortened text gets its length back', () => {
  assert.equal(atFullLength('head[[cut len=5000 sha256=0123456789abcdef]]tail').length, 5000);
  assert.equal(atFullLength('whole'), 'whole');
});

test('without a cut, each token is written once', async () => {
  const bill = await replay([steps(5, 1000), steps(5, 1000)], undefined, 100);
  assert.deepEqual([bill.cuts, bill.written, bill.output], [0, bill.floor.written, bill.floor.output]);
  assert.ok(bill.written > 14_000 && bill.written < 14_300, `${bill.written}`);
});

test('a prompt past the window is cut, and written again', async () => {
  const bill = await replay([steps(50, 5000)], undefined, 100);
  assert.equal(bill.cuts, 1);
  // The cut leaves the newest quarter of the window whole, less a step, and a stub of each older result.
  const again = bill.written - bill.floor.written;
  assert.ok(again > 45_000 && again < 55_000, `${again}`);
});

test('a summary is billed, and its request reads the cache', async () => {
  const { cuts, summaries } = await replay([steps(15, 1000)], summaryCompaction({ afterTokens: 15_000 }), 100);
  assert.deepEqual([cuts, summaries.output], [1, 100]);
  assert.ok(summaries.read > 13_000 && summaries.written < 200, JSON.stringify(summaries));
});
