// Kills real processes with SIGKILL while they work on one session, two at a time. It needs the built package.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { audit, phaseAtDeath } from './audit.mjs';
import { readWitness } from './witness.mjs';

const KILLS_PER_SESSION = 20;
const LONGEST_GAP_MS = 100;

/**
 * Goes on until `kills` kills have landed inside a write, a tool or a model call. Others are not counted.
 * `storesUrl` names a module whose `stores[storeName](dir)` gives `{ store, close }`.
 */
export async function killRepeatedly({ storesUrl, storeName, kills }) {
  const total = { kills: { write: 0, tool: 0, model: 0 }, work: {}, faults: {} };
  for (let left = kills; left > 0; left -= KILLS_PER_SESSION) {
    const dir = mkdtempSync(join(tmpdir(), 'loopwright-kills-'));
    const session = await oneSession({ storesUrl, storeName, dir }, Math.min(left, KILLS_PER_SESSION)).finally(() =>
      rmSync(dir, { recursive: true }),
    );
    for (const [group, counts] of Object.entries(session)) {
      for (const [key, value] of Object.entries(counts)) total[group][key] = (total[group][key] ?? 0) + value;
    }
  }
  return total;
}

async function oneSession(setup, wanted) {
  const { storesUrl, storeName, dir } = setup;
  const open = (await import(storesUrl)).stores[storeName];
  // The first opening sets the database up. No handle stays open, so that workers recover it from each kill.
  open(dir).close?.();

  const kills = { write: 0, tool: 0, model: 0 };
  for (let round = 0, landed = 0; landed < wanted; round++) {
    const names = await race(setup, round, false);
    const events = readWitness(dir);
    const phases = names.map((name) => phaseAtDeath(events, name)).filter(Boolean);
    for (const phase of phases.slice(0, wanted - landed)) kills[phase]++;
    landed += phases.length;
  }
  await race(setup, 'last', true);

  const { store, close } = open(dir);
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
  const env = { ...process.env, NODE_COMPILE_CACHE: join(options.dir, 'compiled') };
  const child = fork(new URL('./worker.mjs', import.meta.url), [JSON.stringify(options)], { execArgv: [], env });
  const exit = once(child, 'exit').then(([code, signal]) => {
    if (options.finish ? code !== 0 : signal !== 'SIGKILL') throw new Error(`A worker ended with ${code ?? signal}`);
  });
  return { name: options.name, child, exit };
}
