import { textOf } from 'loopwright';
import { beforeAll, expect, test } from 'vitest';
import { inBatches } from '../batches.mjs';
import { digest } from '../witness.mjs';
import { audit } from './audit.mjs';
import { oneNight } from './harness.mjs';
import { SESSIONS } from './plan.mjs';

const storesUrl = new URL('../stores.mjs', import.meta.url).href;
let night: Awaited<ReturnType<typeof oneNight>>;

beforeAll(async () => {
  await inBatches({ storesUrl, storeName: 'file', kills: 5 }, async (...batch) => {
    night = await oneNight(...batch);
    return night;
  });
}, 400_000);

test('kill -9, in two copies of a driven app and in a poster, repeats nothing and loses nothing', () => {
  const { kills, work, findings } = night;
  expect(kills.write + kills.tool + kills.model + kills.post).toBe(5);
  expect(work.budgetsSpent).toBeGreaterThan(0);
  expect(Object.entries(findings).filter(([, found]) => found.length > 0)).toEqual([]);
});

const last = (events, key) => events.findLast((event) => event[key] !== undefined);
const lastPost = (events, type) => events.findLast(({ posted }) => posted?.type === type).posted;

/** Adds entries to a journal as a process would, with its witness. */
function write({ events, journals }, worker, ...facts) {
  const journal = journals['kept-1'];
  const entries = facts.map((fact) => ({ v: 2, epoch: journal[0].epoch, ms: 0, ...fact }));
  journal.push(...entries);
  events.push({ worker, writing: entries.map(digest) });
}

const run = (text) => ({ type: 'run', content: [{ type: 'text', text }], messageId: text, unattended: true });

/** A refund's approval as the poster logs it, and then its effect. */
function refund(events, decision, usd) {
  const shown = { order: 'planted', usd: 5 };
  if (decision !== undefined) events.push({ posting: { type: 'decision', decision, shown } });
  events.push({ effect: 'refund', order: 'planted', usd });
}

/** A post that is stored and acknowledged, and that no run takes up. */
function ignoredPost(evidence, entry, posted) {
  write(evidence, 'poster', entry);
  evidence.events.push({ posted: { session: 'kept-1', ...entry, ...posted } });
}

// Each changes a copy of the real night's evidence to what it would be after one fault.
const planted = [
  ['effectsRepeated', 'an effect twice', ({ events }) => events.push(last(events, 'effect'))],
  ['effectsMisreported', 'an effect with no call', ({ events }) => events.push({ effect: 'charge', order: 'planted' })],
  [
    'effectsMisreported',
    'results with no effects',
    (evidence) => {
      evidence.events = evidence.events.filter(({ effect, keyed }) => !effect && !keyed);
    },
  ],
  [
    'idempotencyKeysChanged',
    'a second key',
    ({ events }) => events.push({ ...last(events, 'keyed'), idempotencyKey: 'new' }),
  ],
  ['idempotencyKeysChanged', 'a stale key', ({ events }) => events.push({ ...last(events, 'keyed'), order: 'new' })],
  ['unapprovedInputsRun', 'no decision', ({ events }) => refund(events, undefined, 5)],
  ['unapprovedInputsRun', 'a denial', ({ events }) => refund(events, false, 5)],
  ['unapprovedInputsRun', 'another sum', ({ events }) => refund(events, true, 5000)],
  [
    'unapprovedInputsRun',
    'an edit ignored',
    ({ events }) => refund(events, { input: { order: 'planted', usd: 3 } }, 5),
  ],
  [
    'acknowledgedEntriesLost',
    'a changed entry',
    ({ journals }) => {
      for (const entry of journals['kept-1']) entry.ms++;
    },
  ],
  [
    'acknowledgedPostsLost',
    'a message that is not stored',
    ({ events }) => events.push({ posted: { ...lastPost(events, 'message'), messageId: 'planted' } }),
  ],
  [
    'acknowledgedPostsLost',
    'a decision that is not stored',
    ({ events }) => events.push({ posted: { ...lastPost(events, 'decision'), callId: 'planted' } }),
  ],
  [
    'acknowledgedPostsLost',
    'a result that is not stored',
    ({ events }) => events.push({ posted: { ...lastPost(events, 'outcome'), output: 'planted' } }),
  ],
  [
    'acknowledgedPostsLost',
    'a decision that is ignored',
    (evidence) => ignoredPost(evidence, { type: 'decision', callId: 'planted', approved: true }, { decision: true }),
  ],
  [
    'acknowledgedPostsLost',
    'a result that is ignored',
    (evidence) =>
      ignoredPost(
        evidence,
        { type: 'outcome', callId: 'planted', name: 'render', outcome: { output: 'planted' } },
        { output: 'planted', waited: true },
      ),
  ],
  [
    'messagesRepeated',
    'the first message under a new id',
    (evidence) => write(evidence, 'a', run(textOf(evidence.journals['kept-1'][0].content))),
  ],
  [
    'modelCallsPastBudget',
    'one call more',
    ({ events }) => events.push(...SESSIONS.map((session) => ({ asked: session, session }))),
  ],
  [
    'repliesLostWithoutKill',
    'a process that asks again',
    ({ events }) => events.push({ asked: 'one', session: 'kept-1' }, { asked: 'two', session: 'kept-1' }),
  ],
  [
    'usageMisreported',
    'too little',
    ({ standings: [{ status }] }) => Object.assign(status.usage, { costUsd: 1, totalTokens: 11 }),
  ],
  [
    'usageMisreported',
    'too much',
    ({ standings: [{ status }] }) => Object.assign(status.usage, { costUsd: 1e6, totalTokens: 11e6 }),
  ],
  [
    'liveRunsTakenOver',
    'a claim before the kill',
    (evidence) => {
      write(evidence, 'owner', run('Planted'));
      write(evidence, 'rival', { type: 'claim' });
      evidence.events.push({ killing: 'owner' });
    },
  ],
  ['sessionsNotAtRest', 'a crashed run', ({ standings: [{ status }] }) => Object.assign(status, { state: 'crashed' })],
  [
    'sessionsNotAtRest',
    'a round that is never sent',
    ({ standings: [{ trigger }] }) => Object.assign(trigger, { phase: 'countdown' }),
  ],
  ['errorsReported', 'a failed run', ({ events }) => events.push({ error: 'store_error' })],
];

test.for(planted)('the audit counts %s for %s', ([fault, , plant]) => {
  const evidence = structuredClone(night.evidence);
  plant(evidence);
  expect(audit(evidence).faults[fault]).toBeGreaterThan(night.faults[fault]);
});

test('every kind of fault is planted', () => {
  expect(new Set(planted.map(([fault]) => fault))).toEqual(new Set(Object.keys(night.faults)));
});
