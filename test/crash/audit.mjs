import { historyProblem, readJournal } from 'loopwright';
import { digest } from './witness.mjs';

/** Holds the final journal against the witness's events. Every count in `faults` must be 0. */
export function audit(events, entries) {
  const having = (key) => events.filter((event) => event[key] !== undefined);
  const effects = having('effect').map(({ effect }) => effect);
  const acknowledged = having('acknowledged').flatMap(({ acknowledged, position }) =>
    acknowledged.map((hash, index) => ({ hash, entry: entries[position + index] })),
  );
  const lookups = having('lookup');
  const { ending, messages } = readJournal(entries);
  const statusOf = new Map(messages.map(({ callId, status }) => [callId, status]));
  const charges = messages.filter(({ name }) => name === 'charge');
  const happened = new Set(effects.map((order) => `charge-${order}`));
  const endedOnce = ending?.status === 'completed' && count(entries, ({ type }) => type === 'end') === 1;

  return {
    work: {
      effects: effects.length,
      modelCalls: having('turn').length,
      acknowledgedEntries: acknowledged.length,
      unknownCalls: count(charges, ({ status }) => status === 'unknown'),
      deniedRepeats: count(charges, ({ status }) => status === 'denied'),
    },
    faults: {
      effectsRepeated: effects.length - happened.size,
      recordedModelCallsRepeated: repeatedModelCalls(events),
      acknowledgedEntriesLost: count(acknowledged, ({ hash, entry }) => !entry || digest(entry) !== hash),
      effectsMisreported:
        count([...happened], (callId) => !['ok', 'unknown'].includes(statusOf.get(callId))) +
        count(charges, ({ callId, status }) => status === 'ok' && !happened.has(callId)),
      idempotencyKeysChanged: distinct(lookups, 'idempotencyKey') - distinct(lookups, 'lookup'),
      runsNotFinishedOnce: endedOnce && !historyProblem(messages) ? 0 : 1,
    },
  };
}

/** Model calls for a turn whose reply was acknowledged before the caller took the run up, or by the caller itself. */
function repeatedModelCalls(events) {
  let latest = -1;
  let repeated = 0;
  const knownTo = new Map();
  for (const { worker, takesUp, recordedTurn, turn } of events) {
    if (recordedTurn !== undefined) latest = Math.max(latest, recordedTurn);
    if (takesUp || recordedTurn !== undefined) knownTo.set(worker, recordedTurn ?? latest);
    if (turn <= knownTo.get(worker)) repeated++;
  }
  return repeated;
}

/** What a dead worker was in the middle of: `write`, `tool`, `model`, or `undefined` if it was between them. */
export function phaseAtDeath(events, name) {
  const own = events.filter(({ worker }) => worker === name);
  const isOpen = (phase) => count(own, ({ enter }) => enter === phase) > count(own, ({ leave }) => leave === phase);
  return ['write', 'tool', 'model'].find(isOpen);
}

const count = (items, test) => items.filter(test).length;
const distinct = (items, key) => new Set(items.map((item) => item[key])).size;
