import { addUsage } from '../../model/usage.js';
import { NO_USAGE } from '../cost.js';
import { byUrgency, type Row, STATES } from '../overview.js';
import type { LiveRows } from './live-rows.js';
import type { ListView, Received, SessionNeed, Summary } from './protocol.js';
import { findIn, patternOf } from './search.js';

const PAGE_ROWS = 100;

/** A page of the sessions that fit a request, with the whole store's sums and needs. */
export async function listView(live: LiveRows, store: string, request: Received<'list'>): Promise<ListView> {
  await live.reading.advance();
  const all = [...live.rows.values()];
  const pattern = patternOf(request.search);
  const fitting = all
    .filter((row) => (request.state ?? row.state) === row.state)
    .filter((row) => !request.search || findIn(pattern, wordsOf(row)) !== undefined)
    .sort(byUrgency);
  const start = request.start < fitting.length ? request.start : 0;
  const needs = [...live.needs.values()];
  return {
    store,
    start,
    size: PAGE_ROWS,
    total: fitting.length,
    isPartial: !live.reading.hasFinished,
    failure: live.reading.failure,
    rows: fitting.slice(start, start + PAGE_ROWS).map(summaryOf),
    states: STATES.map((state) => [state, all.filter((row) => row.state === state).length] as const),
    usage: all.reduce((sum, { usage = NO_USAGE }) => addUsage(sum, usage), NO_USAGE),
    needCount: needs.length,
    needs: firstOfEachKind(needs, request.needsOfEachKind),
  };
}

export function firstOfEachKind(needs: readonly SessionNeed[], count: number): SessionNeed[] {
  return ['approval', 'unknown', 'result', 'sleep'].flatMap((kind) =>
    needs.filter((need) => need.kind === kind).slice(0, count),
  );
}

export function summaryOf({ needs, sleeps, queued, status, ...summary }: Row): Summary {
  return { ...summary, needCount: needs.length, pendingCount: status?.pending.length ?? 0, sleepCount: sleeps.length };
}

function wordsOf({ sessionId, agent, state, reason, detail, needs, triggers }: Row): (string | undefined)[] {
  const ofTriggers = triggers.flatMap((trigger) => [trigger.agentId, trigger.reason]);
  return [sessionId, agent, state, reason, detail, ...needs.map(({ name }) => name), ...ofTriggers];
}
