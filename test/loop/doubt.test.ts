import { ExecutionLoop, RetryPolicy, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';

const failure = (code) => Object.assign(new Error(code), { code });

test.for([
  [['ECONNRESET', 'ECONNREFUSED'], 'unknown'],
  [['ECONNRESET', 'ECONNRESET'], 'unknown'],
  [['ECONNREFUSED', 'ECONNREFUSED'], 'error'],
  [['ECONNRESET'], 'ok'],
])('an idempotent call whose attempts fail with %j is %s', async ([codes, status]) => {
  const write = tool({
    idempotent: true,
    retry: new RetryPolicy({ maxRetries: 1, minDelayMs: 1 }),
    execute: (_input, { attempt }) => (codes[attempt - 1] ? Promise.reject(failure(codes[attempt - 1])) : 'Written'),
  });
  const loop = new ExecutionLoop({ model: scriptedModel([{ call: 'write' }, 'Done']), tools: { write } });
  expect((await loop.run('Go')).messages[2].status).toBe(status);
});
