// Usage: node kills.mjs SCENARIO KILLS. Shares the kills among the stores, prints the counts, and fails on any fault.
import { killRepeatedly } from '../../test/crash/harness.mjs';
import { killNights } from '../../test/crash/night/harness.mjs';
import { stores } from './stores.mjs';

const scenarios = { run: killRepeatedly, night: killNights };
const names = Object.keys(stores);
const [scenario, given] = process.argv.slice(2);
const total = Number(given);
if (!Object.hasOwn(scenarios, scenario)) throw new Error(`The scenario must be "run" or "night", not "${scenario}"`);
if (!Number.isInteger(total) || total < names.length) {
  throw new Error(`The number of kills must be a whole number of ${names.length} or more, not "${given}"`);
}

const storesUrl = new URL('./stores.mjs', import.meta.url).href;
const results = [];
for (const [index, storeName] of names.entries()) {
  const kills = Math.ceil((total - index) / names.length);
  results.push(await scenarios[scenario]({ storesUrl, storeName, kills, keepFaulty: true }));
}

const inWords = (key) =>
  key.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).replace(/^./, (first) => first.toUpperCase());
const rowsOf = (group, label, mark = '') =>
  Object.keys(results[0][group]).map((key) =>
    [label(key), ...results.map((result) => result[group][key].toLocaleString('en'))].map((cell) => mark + cell + mark),
  );
const table = [
  [`${total.toLocaleString('en')} kills, ${scenario}`, ...names],
  Array(names.length + 1).fill('---'),
  ...rowsOf('kills', (phase) => `Kills in a ${phase}`),
  ...rowsOf('work', inWords),
  ...rowsOf('faults', inWords, '**'),
];
console.log(`${table.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}\n`);
if (results.some(({ faults }) => Object.values(faults).some(Boolean))) process.exitCode = 1;
