// Three ways to test one agent, with no key and no network. Run it with: npx tsx examples/testing-an-agent.ts
import assert from 'node:assert/strict';
import { ExecutionLoop, type LoopOptions, type Model, tool } from 'loopwright';
import { crashTest, replay, type ScriptStep, scriptedModel } from 'loopwright/testing';
import * as z from 'zod';

/** Cents refunded, by idempotency key. It stands in for a payment API. */
type Bank = Map<string, number>;

/** The agent, as a function from what it depends on to its options. Production and tests both call it. */
function refundAgent(model: Model, bank: Bank, approvalAboveCents: number = 10_000): LoopOptions {
  return {
    model,
    system: 'You handle refunds.',
    tools: {
      refund: tool({
        input: z.object({ cents: z.int().positive() }),
        idempotent: true,
        needsApproval: ({ cents }) => cents > approvalAboveCents,
        execute: ({ cents }, { idempotencyKey }) => {
          bank.set(idempotencyKey, cents);
          return 'Refunded';
        },
      }),
    },
  };
}

const script: ScriptStep[] = [{ call: 'refund', input: { cents: 2500 } }, 'I have refunded $25.'];

// A scripted model tests the agent's logic.
const model = scriptedModel(script);
const bank: Bank = new Map();
const loop = new ExecutionLoop(refundAgent(model, bank));
const result = await loop.run('My kettle arrived broken', { sessionId: 'kettle' });
assert.equal(result.status, 'completed');
assert.deepEqual([...bank.values()], [2500]);
model.assertDone();

// A crash test shows that the refund is made once, wherever the process dies.
const { crashes } = await crashTest(() => {
  const bank: Bank = new Map();
  return {
    agent: () => refundAgent(scriptedModel(script), bank),
    messages: ['My kettle arrived broken'],
    world: () => bank,
  };
});
console.log(`Survived ${crashes} crashes`);

// It also covers a pause. Here the refund needs approval, and a person lowers the amount.
await crashTest(() => {
  const bank: Bank = new Map();
  return {
    agent: () => refundAgent(scriptedModel(script), bank, 1000),
    messages: ['My kettle arrived broken'],
    approve: () => ({ input: { cents: 2000 } }),
    world: () => bank,
    check: () => assert.deepEqual([...bank.values()], [2000]),
  };
});

// A replay holds the agent to a recorded session.
const journal = await loop.sessions.read('kettle');
await replay(journal, refundAgent(model, bank));

// With a lower limit for approvals, it no longer does the same.
await replay(journal, refundAgent(model, bank, 1000)).catch((error: Error) => console.log(error.message));
