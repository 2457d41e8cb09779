import { readJournal } from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { count, digest, distinct } from './witness.mjs';

/** Holds the final journal against the witness's events. Every count in `faults` must be 0. */
export function audit(events, entries) {
  const having = (key) => events.filter((event) => event[key] !== undefined);
  const effects = having('effect').map(({ effect }) => effect);
  const acknowledged = having('acknowledged').flatMap(({ acknowledged, position }) =>
    acknowledged.map((hash, index) => ({ hash, entry: entries[position + index] })),
  );
  const lookups = having('lookup');
  const { ending, messages } = readJournal(entries);
  const orderOf = new Map(messages.flatMap(({ content = [] }) => content).map(({ id, input }) => [id, input?.order]));
  const charges = messages.filter(({ name }) => name === 'charge');
  const firstCharge = (order) => charges.find(({ callId }) => orderOf.get(callId) === order);
  const happened = new Set(effects);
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
        count([...happened], (order) => !['ok', 'unknown'].includes(firstCharge(order)?.status)) +
        count(charges, ({ callId, status }) => status === 'ok' && !happened.has(orderOf.get(callId))),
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
