// Guardrails on what a user sends and on what the agent answers. Run it with: npx tsx examples/guardrails.ts
import { ExecutionLoop, textOf } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';

const model = scriptedModel(['Your card is on file.', 'Use the code STAFF-40.']);

const loop = new ExecutionLoop({
  model,
  system: 'You help the customers of a bicycle shop.',
  hooks: [
    {
      beforeRun: (input) => /homework/i.test(input) && { stop: 'off_topic', detail: 'I can only help with bicycles.' },
    },
    // This keeps card numbers from the model. The journal still has the message as it was written.
    { beforeRun: (input) => ({ input: input.replace(/\b(\d[ -]?){15}\d\b/g, '[card]') }) },
  ],
  verify: (answer) => !/STAFF-\d+/.test(answer) || { stop: 'leak', detail: 'I cannot share that.' },
});

for (const message of ['Do my homework', 'Is 4242 4242 4242 4242 on file?', 'Any discounts?']) {
  const result = await loop.run(message, { sessionId: 'customer-1' });
  if (result.status === 'completed') console.log(result.output);
  if (result.status === 'stopped') console.log(`${result.reason}: ${result.detail}`);
}

const sent = model.requests.at(-1)?.messages ?? [];
for (const message of sent) if (message.role === 'user') console.log(`The model read: ${textOf(message.content)}`);
