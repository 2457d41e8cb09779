// One process of the kill harness. It works on the session until it is killed, or, if told to finish, until it ends.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ExecutionLoop, errorThreshold, maxIterations, timeoutMs, tool } from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { digest, openWitness } from './witness.mjs';

const { storesUrl, storeName, dir, name, finish } = JSON.parse(process.argv[2]);
const { store, close } = (await import(storesUrl)).stores[storeName](dir);
const { witness, during } = openWitness(dir, name);
const pause = () => sleep(Math.random() * 2);

const append = store.append.bind(store);
store.append = (id, position, entries) =>
  during('write', {}, async () => {
    await append(id, position, entries);
    const reply = entries.find(({ type }) => type === 'reply');
    witness({ acknowledged: entries.map(digest), position, recordedTurn: reply && Number(reply.content[0].text) });
  });

let replies = 0;
function model({ messages }) {
  const turn = messages.filter(({ role }) => role === 'assistant').length;
  return during('model', { turn }, async () => {
    const problem = historyProblem(messages);
    if (problem) throw Object.assign(new Error(problem), { status: 400 });
    await pause();
    const text = { type: 'text', text: String(turn) };
    if (finish && ++replies > 3) return { content: [text], finish: 'stop' };
    return { content: [text, ...callsFor(turn, messages)], finish: 'tool-calls' };
  });
}

function callsFor(turn, messages) {
  const call = (name, order) => ({ type: 'tool-call', name, input: { order } });
  // A careless model, which at once repeats a charge whose outcome is unknown.
  const last = messages.findLast(({ name }) => name === 'charge');
  if (last?.status === 'unknown') return [call('charge', turn - 1)];
  return turn % 3 === 0 ? [call('charge', turn), call('lookup', turn)] : [call('charge', turn)];
}

const input = { type: 'object' };
const tools = {
  charge: tool({
    input,
    execute: ({ order }) =>
      during('tool', {}, async () => {
        await pause();
        witness({ effect: order });
        await pause();
        return 'charged';
      }),
  }),
  // Its result takes several pages, so that a kill can land inside the write.
  lookup: tool({
    input,
    idempotent: true,
    execute: ({ order }, { idempotencyKey }) =>
      during('tool', { lookup: order, idempotencyKey }, () => pause().then(() => 'é'.repeat(20_000))),
  }),
};

const stopWhen = [maxIterations(Infinity), timeoutMs(Infinity), errorThreshold(Infinity)];
const loop = new ExecutionLoop({ model, tools, store, stopWhen, maxCrashes: Infinity });
new Promise((resolve) => loop.on('observe', resolve)).then(() => process.send('working'));

const begin = () => loop.run('Work', { sessionId: 'job', messageId: 'first' });

const orphaned = () => process.exit(1);
process.on('disconnect', orphaned);
process.send('ready');
await once(process, 'message');

for (;;) {
  witness({ takesUp: true });
  const known = (await store.load('job')).length > 0;
  const result = await (known ? loop.resume('job', { takeOver: true }) : begin());
  if (result.status !== 'completed' && result.reason !== 'superseded') throw result.error ?? new Error(result.reason);
  if (finish) break;
  // The loser comes back and takes the run over from a rival that is alive.
  await sleep(Math.random() * 20);
}
close?.();
process.off('disconnect', orphaned).disconnect();
