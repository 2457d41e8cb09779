import { ExecutionLoop, maxIterations, timeoutMs, tool } from 'loopwright';

/** Each limit is a function of the time. It gives 0 to accept a request, or else how long until it would. */
export const LIMITS = {
  bucket(count, perMs, burst = count) {
    let [tokens, last] = [burst, 0];
    return (now) => {
      tokens = Math.min(burst, tokens + ((now - last) * count) / perMs);
      last = now;
      if (tokens < 1 - 1e-9) return ((1 - tokens) * perMs) / count;
      tokens--;
      return 0;
    };
  },
  fixed(count, perMs) {
    let [window, used] = [0, 0];
    return (now) => {
      if (Math.floor(now / perMs) > window) [window, used] = [Math.floor(now / perMs), 0];
      return used++ < count ? 0 : (window + 1) * perMs - now;
    };
  },
  sliding(count, perMs) {
    const times = [];
    return (now) => {
      const waitMs = times.length < count ? 0 : Math.max(0, times.at(-count) + perMs - now);
      if (waitMs === 0) times.push(now);
      return waitMs;
    };
  },
};

export const HINTS = {
  none: () => ({}),
  seconds: (ms) => ({ 'retry-after': String(Math.ceil(ms / 1000)) }),
  exact: (ms) => ({ 'retry-after-ms': String(Math.ceil(ms)) }),
};

const sleep = (ms) => (ms > 0 ? new Promise((resolve) => setTimeout(resolve, ms)) : undefined);

/** A model behind `limit`, which calls a tool until its reply number `steps`. It logs each request. */
export function limitedModel(limit, { hint = 'none', latencyMs = 0, refusalMs = 0, steps = 1 } = {}) {
  const origin = performance.now();
  const log = [];
  const model = async ({ messages }) => {
    const at = performance.now() - origin;
    const who = messages[0].content[0].text;
    const waitMs = limit(at, who);
    log.push({ at, who, waitMs });
    await sleep(waitMs > 0 ? drawn(refusalMs) : drawn(latencyMs));
    if (waitMs > 0) throw Object.assign(new Error('Slow down'), { status: 429, headers: HINTS[hint](waitMs) });
    const step = (messages.length + 1) / 2;
    if (step >= steps) return { content: [{ type: 'text', text: 'Done' }], finish: 'stop' };
    return { content: [{ type: 'tool-call', name: 'work', input: { step } }], finish: 'tool-calls' };
  };
  return Object.assign(model, { log });
}

const drawn = (given) => (typeof given === 'function' ? given() : given);

export function loopOn(model, options = {}) {
  const work = tool({ input: { type: 'object' }, execute: ({ step }) => step });
  return new ExecutionLoop({
    model,
    tools: { work },
    stopWhen: [maxIterations(100), timeoutMs(3_600_000)],
    ...options,
  });
}

/** The time that the sessions would take if each request were sent at the first moment that it would be accepted. */
export function leastMs(limit, sessions, steps, latencyMs) {
  const ready = Array(sessions).fill(0);
  let now = 0;
  for (let n = 0; n < sessions * steps; n++) {
    now = Math.max(now, ready[n]);
    for (let waitMs = limit(now); waitMs > 0; waitMs = limit(now)) now += waitMs + 1e-6;
    ready.push(now + latencyMs);
  }
  return ready.at(-1);
}
