import { fork } from 'node:child_process';
import { once } from 'node:events';

/** Lets four processes append to the journal `race` at once. Returns the positions that they won, in order. */
export async function raceProcesses(setup) {
  const start = () => fork(new URL('./racer.mjs', import.meta.url), [JSON.stringify(setup)], { execArgv: [] });
  const racers = Array.from({ length: 4 }, start);
  const closed = racers.map((racer) => once(racer, 'close'));
  const failed = Promise.all(closed).then(() => Promise.reject(new Error('A racer ended without a report')));
  const messages = () => Promise.race([Promise.all(racers.map((racer) => once(racer, 'message'))), failed]);
  try {
    await messages();
    for (const racer of racers) racer.send('go');
    return (await messages())
      .flat(2)
      .filter(Number.isInteger)
      .sort((a, b) => a - b);
  } finally {
    for (const racer of racers) racer.kill();
    await Promise.all(closed);
  }
}
