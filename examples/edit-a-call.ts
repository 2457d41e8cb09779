// A person lowers a refund before approving it. Run it with: npx tsx examples/edit-a-call.ts
import { ExecutionLoop, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import * as z from 'zod';

const refund = tool({
  description: 'Refund part or all of an order',
  input: z.object({ order: z.string(), cents: z.int().positive() }),
  needsApproval: ({ cents }) => cents > 2000,
  execute: ({ order, cents }) => `Refunded ${cents} cents of ${order}`,
});

const model = scriptedModel([{ call: 'refund', input: { order: 'A-17', cents: 9900 } }, 'I have refunded half.']);
const loop = new ExecutionLoop({ model, tools: { refund } });
loop.on('observe', ({ output }) => console.log(output));

const result = await loop.run('One of my two mugs arrived broken', { sessionId: 'mugs' });
if (result.reason === 'approval') {
  for (const { callId, input } of result.pending) {
    console.log(`The agent asks for ${input.cents} cents`);
    await loop.sessions.decide('mugs', callId, { input: { ...input, cents: input.cents / 2 } });
  }
  console.log((await loop.resume('mugs')).output);
}
