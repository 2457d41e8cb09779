import * as z from 'zod/mini';
import { StopMonitor } from '../stop/monitor.js';
import { checkOptions } from '../support/options.js';
import type { RoundCondition } from '../trigger/conditions.js';
import type { TriggerRecord } from '../trigger/records.js';
import { type AgentReply, replyFact, replySchema } from '../trigger/reply.js';
import { TriggerState } from '../trigger/state.js';
import type { DryRun } from './dry-run.js';
import { freeSpending } from './free-spending.js';

/** A round written by hand: the reply's text, or what a host would report of it. */
export type SketchedRound =
  | string
  | (Pick<AgentReply, 'text' | 'outcome' | 'detail' | 'calls' | 'fingerprint' | 'usage'> & {
      readonly durationMs?: number | undefined;
    });

const roundSchema = z.extend(
  z.pick(replySchema, { text: true, outcome: true, detail: true, calls: true, fingerprint: true, usage: true }),
  { durationMs: z._default(z.number().check(z.minimum(0)), 0) },
);

const SESSION = { agentId: 'sketch', sessionId: 'sketch' };

/** Folds the rounds as a trigger does, and checks the conditions after each until one fires. */
export async function walkRounds<Reason extends string>(
  conditions: readonly RoundCondition<Reason>[],
  rounds: readonly SketchedRound[],
): Promise<DryRun<Reason>> {
  checkOptions('dryRun: rounds', z.array(z.unknown()), rounds);
  const state = new TriggerState(SESSION, []);
  const monitor = new StopMonitor(conditions);
  const spendingAt = freeSpending();
  const { signal } = new AbortController();
  const nudges: { iterations: number; text: string }[] = [];
  let stop: DryRun<Reason>['stop'];
  let now = 0;
  let before = { ...state.usage, elapsedMs: 0 };
  const add = (fact: object): void => state.add({ v: 2, epoch: 'sketch', at: now, by: '', ...fact } as TriggerRecord);

  for (const [index, given] of rounds.entries()) {
    const long = typeof given === 'string' ? { text: given } : given;
    const { durationMs, ...reply } = checkOptions(`dryRun: round ${index + 1}`, roundSchema, long);
    add({ type: 'round', message: '' });
    now += durationMs;
    add(replyFact({ ...SESSION, ...reply }, []));
    if (stop || !state.last || reply.outcome === 'paused') continue;

    const { rounds: iterations, last, usage } = state;
    before = { ...usage, elapsedMs: now };
    monitor.step(last);
    const view = { ...SESSION, ...spendingAt(index), rounds: iterations, last, usage, elapsedMs: now, signal };
    const found = await monitor.check(view);
    if (found.stops[0]) stop = { ...found.stops[0], iterations, at: 'before-model' };
    else nudges.push(...found.nudges.map((text) => ({ iterations, text })));
  }
  if (!stop) before = { ...state.usage, elapsedMs: now };
  const saved = {
    iterations: rounds.length - (stop?.iterations ?? rounds.length),
    totalTokens: state.usage.totalTokens - before.totalTokens,
    costUsd: state.usage.costUsd - before.costUsd,
    elapsedMs: now - before.elapsedMs,
  };
  return { stop, nudges, saved };
}
