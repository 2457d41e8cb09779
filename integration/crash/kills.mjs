// Usage: node kills.mjs [KILLS]. Shares the kills among the stores, prints the counts, and fails on any fault.
import { killRepeatedly } from '../../test/crash/harness.mjs';
import { stores } from './stores.mjs';

const names = Object.keys(stores);
const total = Number(process.argv[2] ?? 60);
if (!Number.isInteger(total) || total < names.length) {
  throw new Error(`The number of kills must be a whole number of ${names.length} or more, not "${process.argv[2]}"`);
}

const storesUrl = new URL('./stores.mjs', import.meta.url).href;
const shareOf = (index) => Math.ceil((total - index) / names.length);
const results = await Promise.all(
  names.map((storeName, index) => killRepeatedly({ storesUrl, storeName, kills: shareOf(index) })),
);

const table = {};
for (const [index, { kills, work, faults }] of results.entries()) {
  const landed = Object.entries(kills).map(([phase, count]) => [`kills in a ${phase}`, count]);
  for (const [row, count] of [...landed, ...Object.entries(work), ...Object.entries(faults)]) {
    table[row] = { ...table[row], [names[index]]: count };
  }
  if (Object.values(faults).some((count) => count !== 0)) process.exitCode = 1;
}
console.table(table);
