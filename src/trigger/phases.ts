import type { Awaitable } from '../support/scope.js';
import { afterReply, countdown, whenDue, whenLost } from './decide.js';
import type { SessionMachine } from './machine.js';
import { isShared, takeoverTime } from './scheduler.js';
import type { Phase } from './status.js';

/** Why a session is being looked at. */
export interface AdvanceCause {
  /** This trigger wrote to it, its time came, its stop flag was cleared, `start()` found it, or another replica wrote. */
  readonly cause: 'input' | 'wake' | 'cleared' | 'start' | 'change';
  /** The time that a wake-up was asked for. */
  readonly dueAt?: number | undefined;
}

type Rule<Name> = (machine: SessionMachine, phase: Phase & { name: Name }, look: AdvanceCause) => Awaitable<void>;

/** What a session does in each phase. `state.ts` has the other half: the phase that each record leads to. */
const RULES: { readonly [Name in Phase['name']]: Rule<Name> } = {
  idle: cancelWakeUp,
  working: cancelWakeUp,
  held: cancelWakeUp,
  parked: cancelWakeUp,

  deciding(machine, { reply, by }, { cause }) {
    if (cause === 'change' && by !== machine.writer) return machine.wakeAt(takeoverTime());
    return machine.decide((work) => afterReply(work, reply));
  },

  countdown(machine, phase, look) {
    const dueAt = machine.localTime(phase.dueAt);
    return hasCome(dueAt, look) ? machine.decide(whenDue) : machine.wakeAt(dueAt);
  },

  stopped(machine, _, { cause }) {
    if (cause === 'cleared') return machine.decide((work) => countdown(work, 0));
    machine.shared.flagWatcher.add(machine.session);
    return isShared(machine.shared.config.scheduler) ? machine.wakeAt(takeoverTime()) : cancelWakeUp(machine);
  },

  async sent(machine, phase, look) {
    const { config, hasArrived } = machine.shared;
    const dueAt = machine.localTime(machine.state.since) + config.replyTimeoutMs;
    const isOwn = phase.by === machine.writer;
    const isLeftOver = look.cause === 'start' && !isOwn && (dueAt === Infinity || hasArrived !== undefined);
    if (isOwn ? machine.hasSent(phase) && hasCome(dueAt, look) : isLeftOver || hasCome(dueAt, look)) {
      if (await hasArrived?.(machine.state)) return;
      machine.withdraw();
      return machine.decide(whenLost);
    }
    if (dueAt < Infinity) await config.scheduler.schedule(machine.session, dueAt, true);
    if (isOwn) machine.send(phase);
  },
};

/** Does what the session's phase calls for. A paused session only finishes a send that is under way. */
export function actOnPhase(machine: SessionMachine, look: AdvanceCause): Awaitable<void> {
  const { phase, paused } = machine.state;
  if (phase.name !== 'stopped' || paused) machine.shared.flagWatcher.remove(machine.session);
  if (paused && phase.name !== 'sent') return cancelWakeUp(machine);
  return (RULES[phase.name] as Rule<Phase['name']>)(machine, phase, look);
}

function cancelWakeUp({ shared, session }: SessionMachine): Awaitable<void> {
  return shared.config.scheduler.cancel?.(session);
}

function hasCome(time: number, { cause, dueAt }: AdvanceCause): boolean {
  return cause === 'wake' && (time === dueAt || time <= Date.now());
}
