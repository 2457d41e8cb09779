// Holds a night's journals against the witness's events.
import { isDeepStrictEqual } from 'node:util';
import { ROUND_KEY_PREFIX, readJournal, textOf } from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { count, digest } from '../witness.mjs';
import { BUDGET_USD, SESSIONS } from './plan.mjs';

/** Every count in `faults` must be 0. `findings` has what each of them counts. */
export function audit(evidence) {
  const night = indexed(evidence);
  const { having, calls, stored } = night;
  const findings = Object.fromEntries(Object.entries(CHECKS).map(([name, check]) => [name, check(night)]));
  const entries = SESSIONS.flatMap((session) => night.familyOf(session).flat());
  return {
    work: {
      effects: having('effect').length,
      idempotentEffects: having('keyed').length,
      modelCalls: having('asked').length,
      modelCallsLostInKills: count(having('asked'), ({ asked }) => !stored.has(asked)),
      acknowledgedEntries: having('acknowledged').flatMap(({ acknowledged }) => acknowledged).length,
      acknowledgedPosts: having('posted').length,
      rounds: count(entries, ({ type, messageId }) => type === 'run' && messageId?.startsWith(ROUND_KEY_PREFIX)),
      subagents: new Set(entries.flatMap(({ type, child }) => (type === 'intent' && child ? child.sessionId : [])))
        .size,
      budgetsSpent: count(SESSIONS.flatMap(night.budgetsOf), (asks) => count(asks, night.isStoredAnswer) >= BUDGET_USD),
      crashedRunsTakenUp: SESSIONS.flatMap(night.takeUpsOf).length,
      unknownCalls: count(calls, ({ result }) => result?.status === 'unknown'),
      deniedRepeats: count(calls, ({ result }) => result?.cause === 'blind-repeat'),
    },
    faults: Object.fromEntries(Object.entries(findings).map(([name, found]) => [name, found.length])),
    findings,
  };
}

export function isAtRest({ status, trigger }) {
  const isOver = status?.state === 'ended' && status.pending.length + status.queued.length === 0;
  return isOver && trigger?.phase === 'parked' && trigger.reason === 'max_cost';
}

const CHECKS = {
  effectsRepeated: ({ having }) => repeated(having('effect'), ({ order }) => order),

  /** An effect with no call that admits to it, or a call that claims one which never happened. */
  effectsMisreported({ having, calls }) {
    const effects = [...having('effect'), ...having('keyed')];
    const happened = new Set(effects.map(({ order }) => order));
    const admits = ({ started, result }) => started && !['denied', 'skipped'].includes(result?.status);
    const admitted = new Set(calls.filter(admits).map(({ input }) => input.order));
    const claims = calls.filter(({ input, result }) => input.order && result?.status === 'ok' && !result.cause);
    return [
      ...effects.filter(({ order }) => !admitted.has(order)),
      ...claims.filter(({ input }) => !happened.has(input.order)),
    ];
  },

  /** An order that had two keys, or a key that two orders had. */
  idempotencyKeysChanged({ having }) {
    const pairs = [...new Map(having('keyed').map((use) => [`${use.order} ${use.idempotencyKey}`, use])).values()];
    return [...repeated(pairs, ({ order }) => order), ...repeated(pairs, ({ idempotencyKey }) => idempotencyKey)];
  },

  /** A refund must have the input of the last decision that was posted on it and not refused. */
  unapprovedInputsRun({ having }) {
    return having('effect').filter(({ effect, order, usd }) => {
      if (effect !== 'refund') return false;
      const isAbout = (post) => post.shown?.order === order;
      const { decision, shown } =
        having('posted').findLast(({ posted }) => isAbout(posted))?.posted ??
        having('posting').findLast(({ posting }) => isAbout(posting) && !posting.again)?.posting ??
        {};
      return !isDeepStrictEqual(decision === true ? shown : decision?.input, { order, usd });
    });
  },

  acknowledgedEntriesLost: ({ having, journals }) =>
    having('acknowledged').filter(({ acknowledged, journal, position }) =>
      acknowledged.some((hash, index) => digest(journals[journal]?.[position + index] ?? null) !== hash),
    ),

  acknowledgedPostsLost: (night) => night.having('posted').filter(({ posted }) => !wasActedOn(night, posted)),

  /** Rounds have the same words, and are told apart by their ids. */
  messagesRepeated: ({ journals }) =>
    SESSIONS.flatMap((session) => {
      const taken = journals[session].filter(({ type, messageId }) => ['run', 'steer'].includes(type) && messageId);
      return repeated(taken, ({ messageId, text, content }) =>
        messageId.startsWith(ROUND_KEY_PREFIX) ? messageId : (text ?? textOf(content)),
      );
    }),

  /** A model call that began when the stored replies, less those still in flight, had used the budget up. */
  modelCallsPastBudget: ({ budgetsOf, isStoredAnswer }) =>
    SESSIONS.flatMap(budgetsOf).flatMap((events) => {
      const spentAt = events.filter(isStoredAnswer)[BUDGET_USD - 1]?.index ?? Infinity;
      return events.filter(({ asked, index }) => asked && index > spentAt);
    }),

  /** Only a kill may lose a reply, so its process cannot have gone on in that conversation. */
  repliesLostWithoutKill({ having, stored }) {
    const conversationOf = ({ worker, session, task }) => `${worker} ${task ?? session}`;
    const last = new Map(having('asked').map((ask) => [conversationOf(ask), ask]));
    return having('asked').filter((ask) => !stored.has(ask.asked) && last.get(conversationOf(ask)) !== ask);
  },

  /** A parent may have stored the cost of a subagent's reply that the kill then lost. That was spent all the same. */
  usageMisreported: ({ standings, having, stored }) =>
    standings.filter(({ session, status }) => {
      const asks = having('asked').filter((ask) => ask.session === session);
      const least = count(asks, ({ asked }) => stored.has(asked));
      const most = count(asks, ({ asked, task }) => stored.has(asked) || task);
      const { costUsd, totalTokens } = status.usage;
      return costUsd < least || costUsd > most || totalTokens !== costUsd * 11;
    }),

  liveRunsTakenOver: ({ takeUpsOf, writeOf, having }) =>
    SESSIONS.flatMap(takeUpsOf).filter(({ from, by }) => {
      const death = having('killing').find(({ killing }) => killing === writeOf(from)?.worker);
      return !(death?.index < writeOf(by)?.index);
    }),

  sessionsNotAtRest: ({ standings, journals }) =>
    standings.filter((one) => !isAtRest(one) || historyProblem(readJournal(journals[one.session]).messages)),

  errorsReported: ({ having }) => having('error'),
};

/** Whether a post is stored, and a run has taken it up. */
function wasActedOn({ familyOf, calls, journals }, { type, session, messageId, callId, decision, output, waited }) {
  if (type === 'message') {
    return journals[session].some((entry) => ['run', 'steer'].includes(entry.type) && entry.messageId === messageId);
  }
  const isPost = (entry) =>
    entry.type === type &&
    entry.callId === callId &&
    (type === 'outcome'
      ? entry.outcome.output === output
      : entry.approved === Boolean(decision) && isDeepStrictEqual(entry.input, decision.input));
  const journal = familyOf(session).find((entries) => entries.some(isPost));
  if (!journal) return false;

  const after = journal.slice(journal.findIndex(isPost) + 1);
  const takesUp = (entry) => {
    if (entry.callId !== callId) return false;
    if (type === 'outcome') return entry.output === output || entry.text?.includes(output);
    return decision ? entry.state === 'granted' : entry.cause === 'denied';
  };
  if (after.some(takesUp)) return true;
  // The outcome of an unknown call begins no run. It is told before the next model call but the one in flight.
  if (type === 'outcome' && !waited) return count(after, (entry) => entry.type === 'reply') < 2;
  // A subagent does not go on once its parent's budget is spent.
  const parentCall = calls.findLast(({ child }) => journals[child] === journal);
  return parentCall?.ending?.reason === 'max_cost' && parentCall.result.cause === 'run-ended';
}

/** The evidence, with the views of it that the checks share. */
function indexed({ journals, standings, ...evidence }) {
  const events = evidence.events.map((event, index) => ({ ...event, index }));
  const lists = {};
  const having = (key) => {
    lists[key] ??= events.filter((event) => event[key] !== undefined);
    return lists[key];
  };
  const writes = new Map(having('writing').flatMap((event) => event.writing.map((hash) => [hash, event])));
  const writeOf = (entry) => writes.get(digest(entry));
  const familyOf = (session) => {
    const children = new Set(journals[session].flatMap(({ child }) => child?.sessionId ?? []));
    return [session, ...children].map((id) => journals[id] ?? []);
  };
  const sessionJournals = SESSIONS.flatMap(familyOf);
  const stored = new Set(
    sessionJournals.flat().flatMap(({ type, content }) => (type === 'reply' ? textOf(content) : [])),
  );

  /** A session's model calls and their answers, in one list for each run that a person began. */
  const budgetsOf = (session) => {
    const asks = new Set(having('asked').flatMap((ask) => (ask.session === session ? ask.asked : [])));
    const own = events.filter(({ asked, answered }) => asks.has(asked ?? answered));
    const starts = journals[session].flatMap((entry) =>
      entry.type === 'run' && !entry.unattended ? writeOf(entry)?.index : [],
    );
    return starts.map((start, n) => own.filter(({ index }) => index > start && index < (starts[n + 1] ?? Infinity)));
  };

  /** Where one process went on with a run that another had neither ended nor paused. */
  const takeUpsOf = (session) => {
    const turns = journals[session].filter(({ type }) => ['run', 'claim', 'end'].includes(type));
    return turns.flatMap((by, n) => {
      const from = turns[n - 1];
      const isTaken = by.type !== 'end' || by.ending.reason === 'superseded';
      return from && from.type !== 'end' && isTaken ? { from, by } : [];
    });
  };

  const isStoredAnswer = ({ answered }) => stored.has(answered);
  const calls = sessionJournals.flatMap(callsIn);
  return { journals, standings, having, writeOf, familyOf, stored, isStoredAnswer, budgetsOf, takeUpsOf, calls };
}

/** A journal's calls, each with its result and the ending that followed that. */
function callsIn(entries) {
  const calls = new Map();
  for (const entry of entries) {
    const { type, content, callId, child, ending } = entry;
    if (type === 'reply') for (const { id, input } of content.slice(1)) calls.set(id, { input });
    if (type === 'intent') Object.assign(calls.get(callId), { started: true, child: child?.sessionId });
    if (type === 'result') calls.get(callId).result = entry;
    if (type === 'end') for (const call of calls.values()) if (call.result) call.ending ??= ending;
  }
  return [...calls.values()];
}

/** The items whose key an earlier one has. */
function repeated(items, keyOf) {
  const seen = new Set();
  return items.filter((item) => seen.size === seen.add(keyOf(item)).size);
}
