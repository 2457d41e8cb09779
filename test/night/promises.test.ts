// Throws posts, crashes and second runners at a session with waits and a subagent, and checks the promises.
import fc from 'fast-check';
import {
  ExecutionLoop,
  MemoryCheckpointStore,
  maxCost,
  maxIterations,
  openSessions,
  readJournal,
  tool,
} from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { afterEach, expect, test, vi } from 'vitest';
import { sleep } from '../loop/support.js';
import { costing, keysOf, reset } from './support.js';

afterEach(() => vi.useRealTimers());

const BUDGET = 4;
const CONCURRENCY = 2;
const call = fc.constantFrom('effect', 'flaky', 'safe', 'guarded', 'job', 'nap', 'ask', 'child', 'child');
const reply = fc.array(call, { maxLength: 3 });
const action = fc.record({
  kind: fc.constantFrom(
    'send',
    'send',
    'remind',
    'approve',
    'approve',
    'deny',
    'resolve',
    'resolve',
    'stop',
    'kill',
    'resume',
  ),
  target: fc.nat(1),
  thenMs: fc.constantFrom(0, 1, 4, 9, 30, 200),
});

function world(replies) {
  const disk = new MemoryCheckpointStore();
  const effects = [];
  const faults = [];
  let next = 0;

  /** A process, with a runner. Its store is slow, so that posts land between a run's reads and writes. */
  function boot() {
    const held = new Set();
    let dead = false;
    const alive = async (ms) => {
      await sleep(ms);
      if (dead) throw new Error('killed');
    };
    const store = {
      load: (...args) => alive(1).then(() => disk.load(...args)),
      append: (...args) =>
        alive(2)
          .then(() => disk.append(...args))
          .then(() => alive(1)),
      list: (prefix) => disk.list(prefix),
      delete: (id) => disk.delete(id),
      hold: async (token) => void (dead || disk.hold(held.add(token) && token)),
      release: (token) => disk.release(token),
      isHeld: (token) => disk.isHeld(token),
      watch: (listener) => disk.watch(listener),
    };
    const effect = (then, options) =>
      tool({
        input: { type: 'object' },
        ...options,
        async execute(_, call) {
          effects.push({ callId: call.callId, key: call.idempotencyKey, ...options });
          await sleep(5);
          return then(call);
        },
      });
    const tools = {
      effect: effect(() => 'ok'),
      flaky: effect(() => Promise.reject(reset())),
      safe: effect(() => 'ok', { idempotent: true }),
      guarded: effect(() => 'ok', { needsApproval: true }),
      job: effect((call) => call.wait()),
      nap: effect((call) => call.wait({ expiresAt: Date.now() + 50, onExpiry: { output: 'Awake' } })),
      ask: tool({ input: { type: 'object' } }),
    };
    const model = async ({ messages }) => {
      faults.push(historyProblem(messages) ?? []);
      await alive(3);
      const names = messages.at(-1).role === 'tool' && next % 3 === 0 ? [] : replies[next % replies.length];
      const input = { task: `Task ${next++}` };
      const content = names.map((name, n) => ({ type: 'tool-call', id: `call_${n}`, name, input: { ...input, n } }));
      return { content: [{ type: 'text', text: 'Hm' }, ...content], finish: 'stop', usage: costing(1) };
    };
    const options = { model, concurrency: CONCURRENCY, maxCrashes: Infinity };
    const child = new ExecutionLoop({ ...options, tools, stopWhen: [maxIterations(2)] }).asTool();
    const loop = new ExecutionLoop({ ...options, store, tools: { ...tools, child }, stopWhen: [maxCost(BUDGET)] });
    const ends = [];
    loop.on('end', ({ result, path }) => path || dead || ends.push(result));
    const runner = loop.serve({ onError: (error) => dead || faults.push(error) });
    const kill = () => {
      dead = true;
      for (const token of held) void disk.release(token);
      void runner.close();
    };
    return { loop, runner, kill, ends };
  }
  return { disk, effects, faults, boot };
}

test('the promises hold for a whole session, whoever posts to it', { timeout: 240_000 }, async () => {
  vi.useFakeTimers();
  const seen = new Set();
  const replies = fc.array(reply, { minLength: 2, maxLength: 6 });
  const property = fc.asyncProperty(
    replies,
    fc.array(action, { maxLength: 14, size: 'max' }),
    async (script, actions) => {
      const { disk, effects, faults, boot } = world(script);
      const sessions = openSessions(disk);
      const copies = [boot(), boot()];
      const everyCopy = [...copies];
      const [sent, approved, resolved] = [[], new Set(), []];
      const answer = (post, note) => post.then(note, ({ code }) => expect(code).toBe('not_pending'));

      for (const [index, { kind, target, thenMs }] of [{ kind: 'send', thenMs: 10 }, ...actions].entries()) {
        const text = `<${index}>`;
        const { pending = [], unknown = [] } = (await sessions.status('s')) ?? {};
        const { callId } = [...pending, ...(kind === 'resolve' ? unknown : [])].at(target - 1) ?? { callId: 'none' };
        if (kind === 'send' || kind === 'remind')
          sent.push((await sessions.send('s', text, { unattended: kind === 'remind' })) && text);
        if (kind === 'approve') await answer(sessions.decide('s', callId, true), () => approved.add(callId));
        if (kind === 'deny') await answer(sessions.decide('s', callId, false));
        if (kind === 'resolve')
          await answer(sessions.resolve('s', callId, { output: text }), () => resolved.push(text));
        if (kind === 'stop') await sessions.stop('s');
        if (kind === 'resume') void copies[target].loop.resume('s');
        if (kind === 'kill') {
          copies[target].kill();
          copies[target] = boot();
          everyCopy.push(copies[target]);
        }
        await vi.advanceTimersByTimeAsync(thenMs);
      }
      await vi.advanceTimersByTimeAsync(8000);
      const status = await sessions.status('s');
      const closed = Promise.all(copies.map(({ runner }) => runner.close()));
      await vi.advanceTimersByTimeAsync(10);
      await closed;

      // It comes to rest, and leaves nothing behind. Only an unattended message may still wait, behind a pause.
      expect([faults.flat(), vi.getTimerCount()]).toEqual([[], 0]);
      expect(status.state === 'ended' ? status.queued : status.ending?.reason).toBeOneOf([[], 'approval', 'waiting']);
      if (status.state === 'paused') expect(status.pending).not.toEqual([]);

      // No live run was taken over, and each ended with the history that its journal folds to.
      const { entries, messages } = await sessions.read('s');
      const ends = everyCopy.flatMap((copy) => copy.ends);
      expect(ends.filter(({ reason }) => reason === 'superseded' || reason === 'store_error')).toEqual([]);
      const folds = entries.flatMap(({ type }, at) =>
        type === 'end' ? [readJournal(entries.slice(0, at + 1)).messages] : [],
      );
      for (const end of ends) expect(folds).toContainEqual(end.messages);

      // No acknowledged post is lost or doubled.
      const journals = (await Promise.all((await keysOf(disk)).map((key) => disk.load(key)))).flat();
      const said = JSON.stringify([messages, status.queued, entries.filter(({ cancelled }) => cancelled)]);
      for (const text of sent) expect(said.split(text)).toHaveLength(2);
      for (const text of resolved) expect(JSON.stringify(journals)).toContain(text);

      // No side effect runs twice, or without its approval.
      for (const { callId, key, idempotent, needsApproval } of effects) {
        const starts = effects.filter((other) => other.callId === callId);
        expect(idempotent ? starts.filter((other) => other.key !== key) : starts.slice(1)).toEqual([]);
        if (needsApproval) expect(approved).toContain(callId);
      }

      // Every stored reply is counted, and a run passes its budget only by the calls in flight.
      expect(status.usage.costUsd).toBeGreaterThanOrEqual(journals.filter(({ type }) => type === 'reply').length);
      const kills = actions.filter(({ kind }) => kind === 'kill').length;
      for (const { usage } of ends) expect(usage.costUsd).toBeLessThan(BUDGET + CONCURRENCY + kills);
      for (const { type, cause, source, ending } of journals) seen.add(cause ?? source ?? ending?.reason ?? type);
    },
  );
  await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 150) });
  const kinds = [
    'resolved',
    'expired',
    'under-way',
    'denied',
    'interrupted',
    'outcome',
    'steer',
    'parent_limit',
    'superseded',
  ];
  expect([...seen]).toEqual(expect.arrayContaining(kinds));
});
