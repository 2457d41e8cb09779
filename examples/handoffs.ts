// A front desk hands a customer to billing, and billing hands back. Run it with: npx tsx examples/handoffs.ts
import { ExecutionLoop, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import * as z from 'zod';

const deskModel = scriptedModel([{ call: 'transfer_to_billing' }, 'We open at nine.']);
const billingModel = scriptedModel([
  'Which invoice is it?',
  { call: 'refund', input: { invoice: 'A-17' } },
  'I have refunded A-17.',
  { call: 'transfer_to_desk' },
]);

const refund = tool({
  description: 'Refund an invoice',
  input: z.object({ invoice: z.string() }),
  execute: ({ invoice }) => `Refunded ${invoice}`,
});

const billing: ExecutionLoop = new ExecutionLoop({
  name: 'billing',
  model: billingModel,
  system: 'You settle questions about invoices. Hand anything else to the desk.',
  tools: { refund },
  handoffs: { desk: () => desk },
});

const desk = new ExecutionLoop({
  name: 'desk',
  model: deskModel,
  system: 'You greet customers, and answer general questions.',
  handoffs: { billing: { to: billing, description: 'For invoices and refunds.' } },
});
desk.on('handoff', ({ from, to }) => console.log(`${from} -> ${to}`));
desk.on('observe', ({ name, output }) => name === 'refund' && console.log(output));

// Every message goes to `desk`. The session remembers which agent has the conversation.
for (const message of ['I was charged twice', 'A-17', 'When do you open?']) {
  const { agent, output } = await desk.run(message, { sessionId: 'customer-1' });
  console.log(`${agent}: ${output}`);
}
