// Kills real processes with SIGKILL while they work on one session, two at a time. It needs the built package.
import { once } from 'node:events';
import { audit } from './audit.mjs';
import { forkWorker, inBatches } from './batches.mjs';
import { phaseAtDeath, readWitness } from './witness.mjs';

const LONGEST_GAP_MS = 100;

/** Goes on until `kills` kills have landed inside a write, a tool or a model call. Others are not counted. */
export function killRepeatedly(options) {
  return inBatches(options, oneSession);
}

async function oneSession(setup, wanted, open) {
  const { dir } = setup;
  const kills = { write: 0, tool: 0, model: 0 };
  for (let round = 0, landed = 0; landed < wanted; round++) {
    const names = await race(setup, round, false);
    const events = readWitness(dir);
    const phases = names.map((name) => phaseAtDeath(events, name)).filter(Boolean);
    for (const phase of phases.slice(0, wanted - landed)) kills[phase]++;
    landed += phases.length;
  }
  await race(setup, 'last', true);

  const { store, close } = open();
  const entries = await store.load('job').finally(close);
  return { kills, ...audit(readWitness(dir), entries) };
}

/** Starts two workers at the same moment. Kills them in turn, at random times, unless they are to finish the run. */
async function race(setup, round, finish) {
  const workers = ['a', 'b'].map((letter) => startWorker({ ...setup, name: `${round}${letter}`, finish }));
  const exits = Promise.all(workers.map(({ exit }) => exit));
  try {
    await Promise.race([Promise.all(workers.map(({ child }) => once(child, 'message'))), exits]);
    const working = Promise.race([...workers.map(({ child }) => once(child, 'message')), exits]);
    for (const { child } of workers) child.send('go');
    await working;
    let lifeMs = 0;
    for (const { child } of finish ? [] : workers) {
      lifeMs += Math.random() * LONGEST_GAP_MS;
      setTimeout(() => child.kill('SIGKILL'), lifeMs);
    }
    await exits;
  } finally {
    for (const { child } of workers) child.kill('SIGKILL');
  }
  return workers.map(({ name }) => name);
}

function startWorker(options) {
  const child = forkWorker(new URL('./worker.mjs', import.meta.url), options);
  const exit = once(child, 'exit').then(([code, signal]) => {
    if (options.finish ? code !== 0 : signal !== 'SIGKILL') throw new Error(`A worker ended with ${code ?? signal}`);
  });
  return { name: options.name, child, exit };
}
