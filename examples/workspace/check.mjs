// The end-to-end check of one feature. It runs in the project's folder, and uses the calculator as a user would.
import { execFileSync } from 'node:child_process';

const id = process.env.FEATURE_ID;
const expected = new Map([
  ['add', '10'],
  ['multiply', '21'],
]).get(id);

const printed = expected && execFileSync(process.execPath, ['calc.mjs', id, '3', '7'], { encoding: 'utf8' }).trim();
if (!expected || printed !== expected) {
  console.error(expected ? `calc.mjs ${id} 3 7 printed ${printed}, expected ${expected}` : 'There is no such check');
  process.exitCode = 1;
}
