// One copy of the app. Each start runs the same script, first messages and all, and it works until it is killed.
import { setTimeout as sleep } from 'node:timers/promises';
import { driveLoop, ExecutionLoop, errorThreshold, maxCost, maxIterations, timeoutMs, tool } from 'loopwright';
import { mainModel, subagentModel } from './model.mjs';
import { BUDGET_USD, FROM_PERSON, SESSIONS } from './plan.mjs';
import { during, store, witness } from './process.mjs';

const pause = () => sleep(Math.random() * 5);

function effect(name, { result = () => 'done', ...options } = {}) {
  const execute = (input, call) =>
    during('tool', {}, async () => {
      await pause();
      witness({ [options.idempotent ? 'keyed' : 'effect']: name, ...input, idempotencyKey: call.idempotencyKey });
      await pause();
      return result(call);
    });
  return tool({ input: { type: 'object' }, execute, ...options });
}

const tools = {
  charge: effect('charge'),
  // Its result takes several pages, so that a kill can land inside the write.
  book: effect('book', { idempotent: true, result: () => 'é'.repeat(5000) }),
  refund: effect('refund', { needsApproval: true }),
  render: effect('render', { result: (call) => call.wait() }),
  nap: effect('nap', { result: (call) => call.wait({ expiresAt: Date.now() + 50, onExpiry: { output: 'awake' } }) }),
};

const limits = {
  stopWhen: [maxIterations(Infinity), timeoutMs(Infinity), errorThreshold(Infinity)],
  maxCrashes: Infinity,
};
const delegate = new ExecutionLoop({ model: subagentModel, tools, ...limits }).asTool();
const loop = new ExecutionLoop({ model: mainModel, tools: { ...tools, delegate }, store, ...limits });
loop.on('end', ({ sessionId, result }) => {
  if (result.status === 'failed') witness({ error: `${sessionId} ${result.reason}: ${result.error?.stack}` });
});

for (const kind of ['kept', 'fresh']) {
  const driver = driveLoop(loop, {
    agentId: (sessionId) => (sessionId.startsWith(kind) ? kind : undefined),
    freshContext: kind === 'fresh',
    defaultMessage: ({ sessionId }) => `Go on @${sessionId}`,
    delayMs: 10,
    // How long a round waits if its process dies between recording it and posting it.
    replyTimeoutMs: 500,
    stopWhen: [maxCost(BUDGET_USD)],
  });
  driver.on('trigger-error', ({ error }) => witness({ error: error.stack }));
  for (const sessionId of SESSIONS.filter((id) => id.startsWith(kind))) {
    void driver.run(sessionId, `${FROM_PERSON} first @${sessionId}`);
  }
}
process.send('ready');
