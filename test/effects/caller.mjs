// One process's call of atMostOnce. Usage: node caller.mjs OPENER PLACE KEY LEDGER [wait]
// OPENER is a module whose `open(place)` gives a store. With `wait`, the work ends only when a line is typed.
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { atMostOnce } from 'loopwright';

const [opener, place, key, ledger, waits] = process.argv.slice(2);
const store = (await import(opener)).open(place);
const outcome = await atMostOnce(store, key, async () => {
  appendFileSync(ledger, `${key}\n`);
  console.log('"working"');
  if (waits) await once(process.stdin, 'data');
  return process.pid;
});
process.stdout.write(`${JSON.stringify(outcome)}\n`, () => process.exit());
