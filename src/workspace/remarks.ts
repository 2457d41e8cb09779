import type { AgentSession, MessageCall } from '../index.js';
import type { Memory } from './memory.js';
import { type Findings, named } from './review.js';

const MAX_SUPERSEDED = 100;

export function keyOf({ agentId, sessionId }: AgentSession): string {
  return JSON.stringify([agentId, sessionId]);
}

/** What to say once about the round before. Records this message in `memory`. */
export function remarksFor(call: MessageCall, memory: Memory, state: Findings, progress: string): string[] {
  const { round, last } = call;
  const session = keyOf(call);
  const sent = memory.sent?.session === session ? memory.sent : undefined;
  if (memory.sent && !sent) {
    const others = memory.superseded?.filter((key) => key !== session) ?? [];
    memory.superseded = [...others, memory.sent.session].slice(-MAX_SUPERSEDED);
  }
  const follows = sent?.round === round - 1;
  const failed = last?.outcome === 'failed';
  // The agent has not read the remarks if their round failed, or if its message is asked for again.
  const remarks = new Set(sent?.round === round || (follows && failed) ? sent?.remarks : []);
  if (state.layout.isScaffolded && follows && !failed && sent?.progress === progress) {
    remarks.add('The last round left PROGRESS.md untouched. Record what it did, and update the file in every round.');
  }
  const descriptions = new Map(state.features.map(({ id, description }) => [id, description]));
  for (const known of memory.features) {
    const description = descriptions.get(known.id) ?? known.description;
    if (description === known.description) continue;
    remarks.add(`The feature ${named(known)} was reworded. Restore it, unless the user asked for that.`);
    known.description = description;
  }
  memory.sent = { session, round, progress, remarks: [...remarks] };
  return memory.sent.remarks;
}
