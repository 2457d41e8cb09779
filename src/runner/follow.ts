import type { Ending } from '../journal/ending.js';
import { openCalls } from '../journal/run-state.js';
import type { SessionState } from '../journal/session-state.js';
import { addUsage } from '../model/usage.js';
import { dueWork } from '../sessions/due.js';
import { isUnderWay, type SessionTree, usageSince, waitingIn } from '../sessions/tree.js';
import type { EventDetails } from '../trigger/events.js';
import type { Fact, Seen } from '../trigger/records.js';
import type { AgentReply } from '../trigger/reply.js';
import type { TriggerState } from '../trigger/state.js';
import type { RoundOptions } from './drive-options.js';

/** What a trigger has yet to record of its session's journal. */
export interface Unseen {
  readonly facts: Fact[];
  readonly events: EventDetails[];
  /** The latest run has ended or paused. Its reply follows `facts`, with these fields. */
  readonly reply?: Pick<AgentReply, 'usage' | 'resumeAt'> & { readonly replyId: string; readonly seen: Seen };
}

/**
 * Compares a trigger's records with the journal, which is the truth whichever process wrote it. With `isLive`, a run
 * of this process has not yet reported its end.
 */
export function unseenIn(
  tree: SessionTree,
  trigger: TriggerState,
  { isLive, countsAllMessages }: Pick<RoundOptions, 'countsAllMessages'> & { readonly isLive: boolean },
): Unseen {
  const { state } = tree;
  const { run, epoch, transitions } = state;
  const facts: Fact[] = [];
  let { seen } = trigger;
  if (!seen || (seen.epoch !== '' && seen.epoch !== epoch)) {
    seen = firstSeen(state, trigger);
    facts.push({ type: 'follow', seen });
  }

  const cancelled: EventDetails[] = trigger.phase.name === 'countdown' ? [{ type: 'countdown-cancelled' }] : [];
  const hasUserWritten = state.userRun > seen.run;
  if (hasUserWritten) {
    const spent = addUsage(trigger.usage, usageSince(seen.usage, state.usageBeforeUser));
    seen = { ...seen, epoch, run: state.userRun, usage: state.usageBeforeUser };
    facts.push({ type: 'user', seen });
    if (countsAllMessages) facts.push({ type: 'usage', usage: spent });
  }
  const events = hasUserWritten ? cancelled : [];
  const replyId =
    trigger.open && run.messageId === trigger.open.idempotencyKey ? run.messageId : `${epoch}-${transitions}`;
  const isIgnored = !hasUserWritten && trigger.awaitsUser(replyId);
  const isNew = transitions > seen.transitions;
  const latest = { ...seen, epoch, run: run.number, transitions };

  if (isLive || dueWork(tree)?.type === 'continue') {
    const { name } = trigger.phase;
    const isUnaware = name === 'held' || (isNew && !['sent', 'working', 'stopped'].includes(name));
    if (hasUserWritten || isIgnored || !isUnaware) return { facts, events };
    // The transition is left unseen, since the run may have ended with it.
    return { facts: [...facts, { type: 'started' }], events: cancelled };
  }
  if (!isNew) return { facts, events };
  if (isIgnored) {
    const skipped = { type: 'skipped-awaiting-user', reason: trigger.status.reason ?? '' } as const;
    return { facts: [...facts, { type: 'follow', seen: latest }], events: [skipped] };
  }
  // The usage of a paused run is counted when it ends.
  const usage = run.ending?.status === 'paused' ? seen.usage : state.usage;
  const resumeAt = resumesAt(tree, run.ending as Ending);
  return {
    facts,
    events,
    reply: { replyId, usage: usageSince(seen.usage, usage), resumeAt, seen: { ...latest, usage } },
  };
}

/** Where a trigger that has no mark in this journal begins: after its latest run, unless that has yet to be reported. */
function firstSeen(state: SessionState, { phase, open, interrupted }: TriggerState): Seen {
  const { epoch, run, transitions } = state;
  const isAwaited =
    ['working', 'held'].includes(phase.name) || interrupted || (open && open.idempotencyKey === run.messageId);
  return run.number > 0 && (isAwaited || isUnderWay(state))
    ? { epoch, run: run.number, transitions: transitions - 1, usage: state.earlierUsage }
    : { epoch, run: run.number, transitions, usage: state.usage };
}

/** The time at which a paused run goes on with nobody's help. A run that needs an answer is held, even if that expires. */
function resumesAt(tree: SessionTree, ending: Ending): number | undefined {
  return 'resumeAt' in ending && !needsAnswer(tree) ? ending.resumeAt : undefined;
}

/** Whether the latest run waits for somebody's decision or result, and not only for a time. */
export function needsAnswer(tree: SessionTree): boolean {
  return waitingIn(tree, openCalls(tree.state.run)).some(({ job }) => !job.wait?.onExpiry);
}
