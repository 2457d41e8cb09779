import { AutonomousTrigger, MemoryCheckpointStore } from 'loopwright';
import { afterEach, beforeEach, onTestFinished, vi } from 'vitest';

export const S = { agentId: 'reviewer', sessionId: 's' };
export const DELAY = 30_000;

export function useFakeTimers() {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());
}

export const tick = (ms = DELAY) => vi.advanceTimersByTimeAsync(ms);

let replies = 0;

/** A trigger, with what it sent and emitted. It is closed when the test ends. */
export function harness(options = {}) {
  const sent = [];
  const events = [];
  const stopped = new Set();
  const store = 'store' in options ? options.store : new MemoryCheckpointStore();
  const trigger = new AutonomousTrigger({
    defaultMessage: 'Go on',
    stopFlag: { isSet: (agentId) => stopped.has(agentId) },
    ...options,
    store,
    send: (round) => {
      sent.push(round);
      return options.send?.(round);
    },
  });
  trigger.on('*', (event) => events.push(event));
  onTestFinished(() => trigger.close());
  const reply = (fields = {}) =>
    trigger.agentEnded({ ...S, replyId: `r${++replies}`, text: `Did ${replies}`, ...fields });
  return {
    trigger,
    store,
    sent,
    events,
    stopped,
    reply,
    types: () => events.map((event) => event.type),
    status: () => trigger.status(S),
    /** Replies and waits out the countdown, `times` times. */
    async rounds(times, fields = {}) {
      for (let done = 0; done < times; done++) {
        await reply(fields);
        await tick();
      }
    },
  };
}
