// A night: two copies of one app and a poster work on one store, and each is killed and started again at random.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openSessions, readTriggerSessions } from 'loopwright';
import { forkWorker, inBatches } from '../batches.mjs';
import { openWitness, phaseAtDeath, readWitness } from '../witness.mjs';
import { audit, isAtRest } from './audit.mjs';
import { CLOSING_FILE, pick, SESSIONS } from './plan.mjs';

const APP = { program: 'app', phases: ['write', 'tool', 'model'], longestLifeMs: 1000 };
const ROLES = [
  { role: 'a', ...APP },
  { role: 'b', ...APP },
  { role: 'p', program: 'poster', phases: ['post'], longestLifeMs: 2000 },
];
/** How long the sessions get to do what is waited for. Only a faulty night takes it all. */
const PATIENCE_MS = 90_000;

/** Goes on until `kills` kills have landed inside a write, a tool, a model call or a post. Others are not counted. */
export function killNights(options) {
  return inBatches(options, oneNight);
}

export async function oneNight(setup, wanted, open) {
  const { dir } = setup;
  const log = openWitness(dir, 'harness');
  const kills = { write: 0, tool: 0, model: 0, post: 0 };
  const living = new Set();
  let landed = 0;
  let failure;

  function start(program, name) {
    const child = forkWorker(new URL(`./${program}.mjs`, import.meta.url), { ...setup, name });
    const exit = once(child, 'exit').then(([code, signal]) => {
      living.delete(worker);
      if (signal !== 'SIGKILL') failure ??= new Error(`The process ${name} ended with ${code ?? signal}`);
    });
    const kill = () => {
      // This is logged first, so whatever the log has before it happened while the process lived.
      log.witness({ killing: name });
      child.kill('SIGKILL');
      return exit;
    };
    const worker = {
      kill,
      ask: (phase) => child.send(phase, () => {}),
      heard: () => Promise.race([once(child, 'message'), exit]),
    };
    living.add(worker);
    return worker;
  }

  /** The copy that takes the last kill stays dead, so that the other has to finish its work with no restart. */
  async function keepKilling({ role, program, phases, longestLifeMs }) {
    for (let life = 0; !failure; life++) {
      const name = `${role}${life}`;
      const worker = start(program, name);
      await worker.heard();
      await sleep(Math.random() * longestLifeMs);
      const aim = pick(phases);
      worker.ask(aim);
      await Promise.race([worker.heard(), sleep(longestLifeMs)]);
      if (Math.random() < 0.5) await sleep(Math.random() * 10);
      if (landed >= wanted) return;
      await worker.kill();
      const phase = phaseAtDeath(readWitness(dir), name, [aim, ...phases]);
      if (!phase || landed >= wanted) continue;
      kills[phase]++;
      if (++landed === wanted && program === 'app') return;
    }
  }

  async function until(isSo) {
    const deadline = Date.now() + PATIENCE_MS;
    while (!failure && Date.now() < deadline && !(await isSo())) await sleep(200);
  }

  try {
    await Promise.all(ROLES.map(keepKilling));
    await until(() => hasDoneEverything(readWitness(dir)));
    writeFileSync(join(dir, CLOSING_FILE), '');
    await until(() => readWitness(dir).some(({ closing }) => closing));
    const writes = () => readWitness(dir).filter(({ enter }) => enter === 'write').length;
    await until(async () => {
      const before = writes();
      return (await reading(open, readStandings)).every(isAtRest) && writes() === before;
    });
  } finally {
    await Promise.all([...living].map(({ kill }) => kill()));
    log.close();
  }
  if (failure) throw failure;

  const evidence = {
    events: readWitness(dir),
    standings: await reading(open, readStandings),
    journals: await reading(open, readJournals),
  };
  return { kills, evidence, ...audit(evidence) };
}

/** However short a night is, it has had every tool, in a subagent too, and every kind of post. */
function hasDoneEverything(events) {
  const done = new Set(
    events.flatMap(({ effect, keyed, posted, task }) => [effect, keyed, posted?.type, task && 'task']),
  );
  return ['charge', 'book', 'refund', 'render', 'nap', 'task', 'decision', 'outcome', 'message'].every((one) =>
    done.has(one),
  );
}

function reading(open, read) {
  const { store, close } = open();
  return read(store).finally(close);
}

async function readStandings(store) {
  const triggers = [];
  for await (const trigger of readTriggerSessions(store)) triggers.push(trigger);
  const standingOf = async (session) => ({
    session,
    status: await openSessions(store).status(session),
    trigger: triggers.find(({ sessionId }) => sessionId === session),
  });
  return Promise.all(SESSIONS.map(standingOf));
}

async function readJournals(store) {
  const journals = {};
  for await (const id of store.list()) journals[id] = await store.load(id);
  return journals;
}
