import { type AgentSession, recordsKey } from '../journal/keys.js';
import { startAlarm } from '../support/alarm.js';
import type { Awaitable } from '../support/scope.js';
import { startTimer } from '../support/timer.js';

/**
 * Wakes sessions at their time. A wake-up only makes a trigger read the session's records, so it may come early, late,
 * twice or on another replica. It must come at least once.
 */
export interface TriggerScheduler {
  /**
   * Called once, before the first `schedule`. If `wake` rejects, the store failed or the trigger closed: call it again.
   * Given `dueAt`, that time has come, even if the clock was set back meanwhile.
   */
  start(wake: (session: AgentSession, dueAt?: number) => Promise<void>): Awaitable<void>;
  /**
   * Asks for a wake-up at `dueAt`, in milliseconds since 1970. The session's earlier ones are no longer needed. If it is
   * a time limit on the agent's work, `isLimit` is set, and time that the machine sleeps need not count.
   */
  schedule(session: AgentSession, dueAt: number, isLimit?: boolean): Awaitable<void>;
  /**
   * The session needs no wake-up, as far as this replica knows. A scheduler without this is taken to be shared by
   * replicas, and is also asked for the wake-ups that let one take over from another that died.
   */
  cancel?(session: AgentSession): Awaitable<void>;
  /** Stops waking this trigger. */
  close(): Awaitable<void>;
}

export function isShared(scheduler: TriggerScheduler | undefined): boolean {
  return scheduler !== undefined && scheduler.cancel === undefined;
}

const TAKEOVER_MS = 30_000;

/** When any replica should look at a session that one alone is minding. It is rounded, so that repeats can merge. */
export function takeoverTime(): number {
  return (Math.floor(Date.now() / TAKEOVER_MS) + 2) * TAKEOVER_MS;
}

/** One timer a session, in this process. */
export class TimerScheduler implements TriggerScheduler {
  readonly #timers = new Map<string, { readonly dueAt: number; readonly cancel: () => void }>();
  #wake: ((session: AgentSession, dueAt: number) => Promise<void>) | undefined;

  start(wake: (session: AgentSession, dueAt: number) => Promise<void>): void {
    this.#wake = wake;
  }

  schedule(session: AgentSession, dueAt: number, isLimit?: boolean): void {
    const key = recordsKey(session);
    // The clock may have jumped since, and the timer that is running knows better.
    if (!this.#wake || this.#timers.get(key)?.dueAt === dueAt) return;
    this.cancel(session);
    const fire = (): void => {
      this.cancel(session);
      // The trigger has reported the failure, and tries again by itself.
      this.#wake?.(session, dueAt).catch(() => undefined);
    };
    this.#timers.set(key, { dueAt, cancel: isLimit ? startTimer(dueAt - Date.now(), fire) : startAlarm(dueAt, fire) });
  }

  cancel(session: AgentSession): void {
    const key = recordsKey(session);
    this.#timers.get(key)?.cancel();
    this.#timers.delete(key);
  }

  close(): void {
    this.#wake = undefined;
    for (const { cancel } of this.#timers.values()) cancel();
    this.#timers.clear();
  }
}
