// A store full of finished sessions: listing where they stand, and waiting beside them.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { type CheckpointStore, driveLoop, openSessions } from 'loopwright';
import { answerOf, type Loop, newLoop } from '../adapters/loopwright.ts';
import { unsyncedStore } from '../adapters/loopwright-stores.ts';
import { type Figures, prefixed, type Scenario, SMOKE, timed } from '../harness/measure.ts';
import { answering } from './sessions.ts';

const IDLE_MS = SMOKE ? 50 : 5000;
/** The first pass over the store is over once the process has used under a twentieth of a core for this long. */
const QUIET_MS = SMOKE ? 50 : 500;
const BATCH = 500;

type Start = (loop: Loop) => Promise<{ close(): Promise<void> }>;

const WAITERS: Record<string, Start> = {
  serve: async (loop) => loop.serve(),
  async driver(loop) {
    const driver = driveLoop(loop, { defaultMessage: 'Go on.', delayMs: 3_600_000 });
    await driver.start();
    return driver;
  },
};

/** Runs one session, and stores copies of its journal. */
async function fill(store: CheckpointStore, size: number): Promise<void> {
  answerOf(await newLoop({ model: answering, store }).run('Note this.', { sessionId: 'session-0' }));
  const entries = await store.load('session-0');
  const keys = Array.from({ length: size - 1 }, (_, index) => `session-${index + 1}`);
  while (keys.length > 0) await Promise.all(keys.splice(-BATCH).map((key) => store.append(key, 0, entries)));
}

async function percentOfCore(ms: number): Promise<number> {
  const { cpuUs, wallUs } = await timed(() => sleep(ms));
  return (100 * cpuUs) / wallUs;
}

async function waiting(start: Start, store: CheckpointStore, sessionId: string): Promise<Figures> {
  const loop = newLoop({ model: answering, store });
  const ran = new Promise<string>((resolve) => loop.on('end', (event) => resolve(event.sessionId)));
  const starting = await timed(async () => {
    const waiter = await start(loop);
    while ((await percentOfCore(QUIET_MS)) > 5);
    return waiter;
  });
  const idlePercent = await percentOfCore(IDLE_MS);
  // A driver does not keep the process alive.
  const keepAlive = setInterval(() => {}, 1000);
  await loop.sessions.send(sessionId, 'Wake up.');
  assert.equal(await ran, sessionId, 'Another session was run');
  clearInterval(keepAlive);
  await starting.value.close();
  return { startMs: starting.cpuUs / 1000, idlePercent };
}

/** The time to list `size` statuses. For `serve()` and a driver, the CPU of their first pass, and their load after it. */
export const manySessions: Scenario = async (size, subject) => {
  const open = (): CheckpointStore => unsyncedStore(subject, '.');
  await fill(open(), size);
  const listing = await timed(async () => {
    let ended = 0;
    for await (const { state } of openSessions(open()).statuses()) if (state === 'ended') ended++;
    assert.equal(ended, size);
  });
  const figures = prefixed('statuses', { cpuMs: listing.cpuUs / 1000, wallMs: listing.wallUs / 1000 });
  for (const [name, start] of Object.entries(WAITERS))
    Object.assign(figures, prefixed(name, await waiting(start, open(), name)));
  return figures;
};
