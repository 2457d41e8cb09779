import { LoopwrightError } from './errors.js';
import { type Awaitable, isThenable, Scope } from './scope.js';
import { startTimer } from './timer.js';

/** Calls the host's code, and gives up on it when `parent` aborts or `limitMs` is over, even if it ignores its signal. */
export async function callHook<Value>(
  name: string,
  parent: Scope,
  limitMs: number,
  hook: (scope: Scope) => Awaitable<Value>,
): Promise<Value> {
  parent.throwIfAborted();
  const scope = new Scope(parent);
  let cancelTimer: (() => void) | undefined;
  try {
    const answer = hook(scope);
    if (!isThenable(answer)) return answer;
    const giveUp = (): void => scope.abort(new LoopwrightError('timeout', `${name} did not answer in ${limitMs} ms`));
    cancelTimer = startTimer(limitMs, giveUp);
    return await scope.race(answer);
  } finally {
    cancelTimer?.();
    scope.close();
  }
}
