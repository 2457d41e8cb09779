// Many sessions at once on one rate-limited model, in real time.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Model } from 'loopwright';
import { answerOf, newLoop } from '../adapters/loopwright.ts';
import { type Scenario, timed } from '../harness/measure.ts';

const REPLY_MS = 200;
const REFUSAL_MS = 20;

/** Whether a request at this time, in seconds, is accepted. */
type Limit = (now: number) => boolean;

const LIMITS: Record<string, (perSecond: number) => Limit> = {
  bucket(perSecond) {
    let [tokens, last] = [perSecond, 0];
    return (now) => {
      [tokens, last] = [Math.min(perSecond, tokens + (now - last) * perSecond), now];
      return tokens >= 1 && tokens-- > 0;
    };
  },
  fixed(perSecond) {
    let [second, used] = [0, 0];
    return (now) => {
      if (Math.floor(now) > second) [second, used] = [Math.floor(now), 0];
      return used++ < perSecond;
    };
  },
  sliding(perSecond) {
    const times: number[] = [];
    return (now) => now - (times.at(-perSecond) ?? -1) >= 1 && times.push(now) > 0;
  },
};

/** `size` sessions on a limit of 50 a second. A smaller batch gets a limit of half its size, so that it is still paced. */
export const rateLimit: Scenario = async (size, subject) => {
  const perSecond = Math.min(50, size / 2);
  const accepts = LIMITS[subject.replace(/.*:/, '')]?.(perSecond);
  if (!accepts) throw new Error(`There is no limit "${subject}"`);
  const origin = performance.now();
  let requests = 0;
  const model: Model = async () => {
    requests++;
    const isAccepted = accepts((performance.now() - origin) / 1000);
    await sleep(isAccepted ? REPLY_MS : REFUSAL_MS);
    if (!isAccepted) throw Object.assign(new Error('Slow down'), { status: 429, headers: { 'retry-after': '1' } });
    return { content: [{ type: 'text', text: 'Done' }], finish: 'stop' };
  };
  const loop = newLoop({ model });
  const { wallUs, cpuUs } = await timed(() =>
    Promise.all(Array.from({ length: size }, async () => answerOf(await loop.run('Go')))),
  );
  return {
    wallMs: wallUs / 1000,
    leastMs: (size / perSecond - 1) * 1000 + REPLY_MS,
    requestsEach: requests / size,
    cpuUs: cpuUs / size,
  };
};
