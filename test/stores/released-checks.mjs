// What release 0.1.0 left in a store goes on under today's code. Vitest runs these on files, and node:test on SQLite.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import * as library from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { BUDGET_USD, createDriver, createLoop, firstMessageOf } from '../fixtures/released/app.mjs';
import { until } from './process-checks.mjs';

const CHARGED = ['charge march 0'];
/** The sessions that no driver has: what each costs in all, the effects that it has in all, and its calls' results. */
const PLAIN = {
  completed: { usd: 2, effects: CHARGED, results: ['ok'] },
  approval: { usd: 2, effects: ['refund march 0', 'refund march 1'], results: ['ok', 'ok'] },
  'rate-limited': { usd: 2, effects: CHARGED, results: ['ok'] },
  suspended: { usd: 2, effects: CHARGED, results: ['ok'] },
  'in-tool': { usd: 3, effects: CHARGED, results: ['unknown', 'denied'] },
  'in-idempotent-tool': { usd: 2, results: ['ok'] },
  'in-model': { usd: 2, effects: CHARGED, results: ['ok'] },
  'in-subagent': { usd: 4, effects: CHARGED, results: ['unknown', 'denied'] },
  unknown: { usd: 3, effects: CHARGED, results: ['unknown', 'denied'] },
};

/** The driven sessions: the phase that each was left in, and the orders that take effect before the budget is spent. */
const ROUNDS = ['round-1', 'round-2', 'round-3', 'round-4'];
const DRIVEN = {
  'working+message': ['first', 'round-1', 'round-2'],
  countdown: ROUNDS,
  'countdown+message': ['first', ...ROUNDS.slice(0, 3)],
  // The blind repeat of the crashed call costs $1, so the last round ends before its tool.
  sent: ROUNDS.slice(0, 3),
  'sent+message': ['first', ...ROUNDS.slice(0, 2)],
  held: ROUNDS,
  'held+message': ['first', ...ROUNDS.slice(0, 3)],
  stopped: ROUNDS,
  'stopped+message': ['first', ...ROUNDS.slice(0, 3)],
  parked: ROUNDS,
  'parked+message': ['first', ...ROUNDS.slice(0, 3)],
  idle: ['round-1'],
  'idle+message': ['first', 'round-1'],
};

/** Checks by name. Each takes a store with a new copy of the fixture. `kind` is `files` or `sqlite`. */
export function releasedChecks(kind) {
  const before = JSON.parse(readFileSync(new URL(`../fixtures/released/${kind}-effects.json`, import.meta.url)));

  /** A loop on the store, and the effects of a session: those from before the upgrade, and then its own. */
  function upgrade(store, id) {
    const effects = [...before[id]];
    const asked = [];
    const loop = createLoop(library, {
      store,
      onEffect: (one) => effects.push(one),
      onModel: (one) => asked.push(one),
    });
    return { loop, effects, asked, status: () => loop.sessions.status(id) };
  }

  async function keepOnly(store, id) {
    const sessions = library.openSessions(store);
    for (const other of Object.keys(before)) if (other !== id) await sessions.delete(other);
  }

  const approve = async (loop, id) => {
    for (const { callId } of (await loop.sessions.status(id)).pending) await loop.sessions.decide(id, callId, true);
  };

  const ways = {
    async resume({ loop, status }, id) {
      const approvals = Object.fromEntries((await status()).pending.map(({ callId }) => [callId, true]));
      assert.equal((await loop.resume(id, { approvals })).output, 'Did march');
    },
    async 'the same message again'({ loop }, id) {
      await approve(loop, id);
      const { content } = (await loop.sessions.read(id)).messages[0];
      assert.equal((await loop.run(content, { sessionId: id, messageId: 'first' })).output, 'Did march');
    },
    async serve({ loop, status }, id) {
      const runner = loop.serve();
      await approve(loop, id);
      await until('the run has ended', async () => (await status()).state === 'ended').finally(runner.close);
    },
  };

  const checks = {
    async 'every session and every record opens whole'(store) {
      const sessions = library.openSessions(store);
      const found = {};
      for await (const id of sessions.list()) {
        const { messages, entries } = await sessions.read(id);
        assert.equal(historyProblem(messages), undefined);
        assert.deepEqual(new Set(entries.map(({ v }) => v)), new Set([1]));
        const { state, ending, usage, pending, unknown } = await sessions.status(id);
        assert.equal(usage.costUsd, entries.filter(({ type }) => type === 'reply' || type === 'usage').length);
        found[id] = `${state === 'paused' ? ending.reason : state} ${pending.length} ${unknown.length}`;
      }
      assert.deepEqual(Object.keys(found).sort(), [...Object.keys(PLAIN), ...Object.keys(DRIVEN)].sort());
      // Each has its state, and how many of its calls are pending and unknown.
      assert.deepEqual(
        Object.keys(PLAIN).map((id) => found[id]),
        ['ended 0 0', 'approval 1 0', 'rate_limited 0 0', 'suspended 0 0'].concat(
          [1, 1, 0, 1, 1].map((unknown) => `crashed 0 ${unknown}`),
        ),
      );
      const phases = {};
      for await (const { sessionId, phase } of library.readTriggerSessions(store)) phases[sessionId] = phase;
      assert.deepEqual(phases, Object.fromEntries(Object.keys(DRIVEN).map((id) => [id, id.split('+')[0]])));
    },

    async 'a posted result settles an unknown call, and a posted message follows its run'(store) {
      const { loop, effects, status } = upgrade(store, 'in-tool');
      await loop.sessions.resolve('in-tool', (await status()).unknown[0].callId, { output: 'It went through' });
      await loop.sessions.send('in-tool', 'charge for april', { at: 0 });
      await loop.resume('in-tool');
      assert.deepEqual(effects, [...CHARGED, 'charge april 0']);
      assert.deepEqual((await status()).unknown, []);
    },

    async 'a posted stop ends a paused run'(store) {
      const { loop, effects } = upgrade(store, 'approval');
      assert.equal(await loop.sessions.stop('approval'), true);
      assert.equal((await loop.resume('approval')).reason, 'user_interrupted');
      assert.deepEqual(effects, before.approval);
    },
  };

  for (const [id, expected] of Object.entries(PLAIN)) {
    for (const [way, goOn] of Object.entries(ways)) {
      checks[`${id} goes on by ${way}`] = async (store) => {
        if (way === 'serve') await keepOnly(store, id);
        const app = upgrade(store, id);
        const stored = await store.load(id);
        await goOn(app, id);

        const { ending, messages, entries } = await app.loop.sessions.read(id);
        assert.equal(ending.status, 'completed');
        assert.deepEqual(entries.slice(0, stored.length), stored);
        assert.deepEqual(
          messages.flatMap(({ status }) => status ?? []),
          expected.results,
        );
        // The idempotent tool runs again, and its effect names its key.
        assert.deepEqual(app.effects, expected.effects ?? [...before[id], ...before[id]]);
        assert.equal((await app.status()).usage.costUsd, expected.usd);
      };
    }
  }

  for (const [id, orders] of Object.entries(DRIVEN)) {
    for (const way of ['run', 'start']) {
      checks[`${id} goes on by driver.${way}`] = async (store) => {
        const { loop, effects, asked, status } = upgrade(store, id);
        const driver = createDriver(library, loop, id);
        const errors = [];
        driver.on('trigger-error', ({ error }) => errors.push(error));
        const goOn = () =>
          way === 'run' ? driver.run(id, firstMessageOf(id)) : driver.start().then(() => driver.settled(id));
        try {
          if (id.startsWith('held')) {
            assert.equal((await goOn()).phase, 'held');
            assert.deepEqual(asked, []);
            await approve(loop, id);
          }
          const { reason, usage } = await goOn();
          const isIdle = id.startsWith('idle');
          assert.deepEqual(errors, []);
          assert.equal(reason, isIdle ? 'stop_token' : 'max_cost');
          assert.deepEqual(
            effects.map((effect) => effect.split(' ')[1]),
            orders,
          );
          if (isIdle || id.startsWith('parked')) assert.deepEqual(asked, []);
          if (!isIdle) assert.equal(usage.costUsd, BUDGET_USD);
          assert.equal((await status()).usage.costUsd, usage.costUsd);

          const { entries } = await loop.sessions.read(id);
          const fromUser = entries.filter(({ type, unattended }) => type === 'run' && !unattended);
          assert.equal(fromUser.length, firstMessageOf(id) ? 1 : 0);
        } finally {
          await driver.close();
        }
      };
    }
  }
  return checks;
}
