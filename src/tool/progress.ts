import { isThenable } from '../support/scope.js';
import type { ToolCall } from './tool.js';

/** What `execute` returned or, if that is a generator, its last value. Each value that it yields is progress. */
export function lastValueOf(returned: unknown, call: ToolCall): unknown {
  if (isGenerator(returned)) return drain(returned, call);
  return isThenable(returned) ? returned.then((value) => (isGenerator(value) ? drain(value, call) : value)) : returned;
}

function isGenerator(value: unknown): value is AsyncGenerator {
  const tag = (value as { [Symbol.toStringTag]?: string } | undefined)?.[Symbol.toStringTag];
  return tag === 'AsyncGenerator' || tag === 'Generator';
}

async function drain(generator: AsyncGenerator, call: ToolCall): Promise<unknown> {
  let last: unknown;
  for (;;) {
    const { done, value } = await generator.next();
    if (done) return value === undefined ? last : value;
    // Nobody waits for it any more, so its `finally` blocks run and the rest does not.
    if (call.signal.aborted) return generator.return(undefined);
    last = value;
    call.progress(value);
  }
}
