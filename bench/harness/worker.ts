// Takes one measurement, in the current folder, and prints its figures as a line of JSON.
// Usage: node --expose-gc worker.ts SCENARIO SUBJECT SIZE
import { Socket } from 'node:net';
import { SCENARIOS, type ScenarioName } from '../scenarios/index.ts';

function refuseNetwork(): never {
  console.error(new Error('The subject tried to use the network'));
  process.exit(1);
}
globalThis.fetch = refuseNetwork;
Socket.prototype.connect = refuseNetwork;

const [name, subject = 'loopwright', size] = process.argv.slice(2);
const scenario = await SCENARIOS[name as ScenarioName]();
const figures = await scenario(Number(size), subject);
// Some peers leave timers behind.
process.stdout.write(`${JSON.stringify(figures)}\n`, () => process.exit(0));
