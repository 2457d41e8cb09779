import type { Entry } from '../../index.js';

/** Ids that a careless encoding refuses or confuses with one another. */
export const AWKWARD_IDS: Record<string, readonly string[]> = {
  'letter case or Unicode form': ['job', 'Job', 'JOB', 'caf\u00e9', 'cafe\u0301', 'cafe', '会话', '😀', '😁'],
  'NUL, spaces or line ends': ['a', 'a\0', 'a\0b', '\0', 'a ', ' a', ' ', 'a\n', 'a\r\n', '\ufeffa'],
  'lone surrogates': ['\ud800', '\ud801', '\udc00', '\ufffd', '\ud800\udc00'],
  'path syntax': [
    '.',
    '..',
    '../a',
    './a',
    'a',
    'a/',
    'a/b',
    'a\\b',
    'a_b',
    'a%2Fb',
    'a.',
    'a.jsonl',
    '.a',
    'con',
    'a:b',
  ],
  'query or object syntax': ["a'b", 'a"b', '%', '_', '*', 'a?', '$1', '1', '01', '1.0', '__proto__', 'constructor'],
  'the end of a very long text': ['a', 'b'].flatMap((end) => [noise(300) + end, noise(10_000) + end]),
};

/** Values that a careless encoding changes. */
export const AWKWARD_VALUES: Record<string, unknown> = {
  text: [
    '',
    'a\0b',
    '\\u0000',
    'a\nb\r\nc\u2028d',
    '"\'\\',
    '会话😀',
    'lone \ud800',
    '2026-01-02T03:04:05.000Z',
    '007',
  ],
  numbers: [0, -1, 0.1 + 0.2, 1e21, 5e-324, Number.MAX_VALUE, Number.MAX_SAFE_INTEGER],
  empty: [null, false, [], {}, [[]], { a: null }],
  keys: JSON.parse('{"__proto__":{"a":1},"":1,"a.b":2,"$set":3,"a\\u0000":4,"toJSON":5}'),
  // A model's tool input goes back to the provider, whose prompt cache sees a new order of keys as a new prompt.
  order: { zebra: 1, b: 2, apple: 3 },
};

export function entry(number: number, epoch: string = 'epoch-1'): Entry & { number: number } {
  return { v: 1, epoch, type: 'test', number };
}

export function batch(first: number, length: number, epoch?: string): Entry[] {
  return Array.from({ length }, (_, index) => entry(first + index, epoch));
}

/** Text that does not compress, since a database may fit a long key into its index by compressing it. */
function noise(length: number): string {
  return Array.from({ length }, (_, index) => (Math.floor(Math.abs(Math.sin(index)) * 1e9) % 36).toString(36)).join('');
}
