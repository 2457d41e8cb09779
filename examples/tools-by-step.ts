// An agent must run the tests before it is offered `deploy`. Run it with: npx tsx examples/tools-by-step.ts
import { ExecutionLoop, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';

// This model tries to deploy before it may.
const model = scriptedModel([{ call: 'deploy' }, { call: 'test' }, { call: 'deploy' }, 'It is live.']);

const loop = new ExecutionLoop({
  model,
  tools: {
    test: tool({ description: 'Run the tests', idempotent: true, execute: () => '12 passed' }),
    deploy: tool({ description: 'Deploy the site', execute: () => 'Deployed' }),
  },
  hooks: [
    {
      beforeModel: ({ last }) => {
        const hasJustPassed = last?.calls.some(({ name, status }) => name === 'test' && status === 'ok');
        return { tools: hasJustPassed ? ['test', 'deploy'] : ['test'] };
      },
    },
  ],
});
loop.on('act', ({ name, iteration }) => console.log(`Step ${iteration} runs ${name}`));

console.log((await loop.run('Ship the site')).output);
console.log('Offered:', model.requests.map(({ tools }) => tools.map(({ name }) => name).join('+')).join(', '));
