// The command works straight after the install: it shows a paused session, and the line that it prints approves it.
import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { ExecutionLoop, tool } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import { scriptedModel } from 'loopwright/testing';

const npx = (line) => execSync(`npx --no -- ${line}`, { encoding: 'utf8' });
const loop = new ExecutionLoop({
  model: scriptedModel([{ call: 'refund' }, 'Refunded.']),
  tools: { refund: tool({ needsApproval: true, execute: () => 'Sent' }) },
  store: new FileCheckpointStore('.loops'),
});
await loop.run('Refund order 12', { sessionId: 'order-12' });

assert.match(npx('loopwright --version'), /^\d+\.\d+\.\d+/);
assert.match(npx('loopwright ls'), /order-12 +paused +approval +unpriced/);
npx(`${npx('loopwright show order-12').match(/loopwright approve .*/)[0]} --no-wait`);
assert.equal((await loop.resume('order-12')).output, 'Refunded.');
console.log('The command works');
