// The rows about long sessions, and many of them. A row whose jobs were not run is left out.
import { figure, type Results } from './results.ts';
import { rounded, times, verdict } from './rows.ts';

const STORES = { file: 'files', sqlite: 'SQLite' };
const COLD_WORK = {
  message: 'A message',
  approval: 'An approval',
  redelivery: 'An old redelivery',
  status: '`status`',
  boot: '`resumeAll`',
  trigger: "A trigger's start",
};
const MAX_COLD_RATIO = { cpuMs: 2, peakMB: 1.5 };
const MAX_LISTING_SECONDS = 10;
const MAX_IDLE_PERCENT = 1;
const MAX_HEAP_RATIO = 1.1;

export const COLD_HEAD = [
  'Work',
  'CPU ms, 100 steps',
  '10,000',
  'Ratio',
  'Peak MB, 100 steps',
  '10,000',
  'Ratio',
  'Result',
];

export function coldRows(results: Results): string[][] {
  return Object.entries(STORES).flatMap(([store, place]) =>
    Object.entries(COLD_WORK).flatMap(([work, title]) => {
      const pairs = Object.entries(MAX_COLD_RATIO).map(([name, limit]) => {
        const at = (size: number): number => figure(results, `cold loopwright:${store} ${size}`, `${work}.${name}`);
        return { small: at(100), large: at(10_000), limit };
      });
      if (pairs.some(({ small, large }) => Number.isNaN(small + large))) return [];
      const cells = pairs.flatMap(({ small, large }) => [rounded(small), rounded(large), times(large / small)]);
      return [
        [`${title}, in ${place}`, ...cells, verdict(pairs.every(({ small, large, limit }) => large <= limit * small))],
      ];
    }),
  );
}

export const SCALE_HEAD = ['Work', 'Cost', 'At most', 'Result'];

export function scaleRows(results: Results): string[][] {
  type Row = [work: string, cost: number, unit: string, limit?: number];
  const heap = (way: string): number => figure(results, `screenshots loopwright:${way} 600`, 'heapMB');
  const rows: Row[] = [
    ...Object.entries(STORES).flatMap(([store, place]): Row[] => {
      const at = (name: string): number => figure(results, `many-sessions loopwright:${store} 100000`, name);
      return [
        [
          `\`statuses()\` of 100,000 sessions, in ${place}`,
          at('statuses.cpuMs') / 1000,
          ' s of CPU',
          MAX_LISTING_SECONDS,
        ],
        ...Object.entries({ serve: '`serve()`', driver: 'A driver' }).flatMap(([waiter, name]): Row[] => [
          [`${name} beside them: its first pass`, at(`${waiter}.startMs`) / 1000, ' s of CPU'],
          [`${name} beside them: idle`, at(`${waiter}.idlePercent`), '% of a core', MAX_IDLE_PERCENT],
        ]),
      ];
    }),
    ['Heap after 600 screenshots: `run()`', heap('run'), ' MB'],
    ['Heap after 600 screenshots: `start()`', heap('start'), ' MB', MAX_HEAP_RATIO * heap('run')],
    ['Heap after 600 screenshots: a driver', heap('driver'), ' MB', MAX_HEAP_RATIO * heap('run')],
  ];
  return rows
    .filter(([, cost]) => !Number.isNaN(cost))
    .map(([work, cost, unit, limit]) => [
      work,
      rounded(cost) + unit,
      ...(limit === undefined ? ['', ''] : [rounded(limit) + unit, verdict(cost <= limit)]),
    ]);
}
