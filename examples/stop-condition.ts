// A stop condition with a state and a nudge, tried dry and then live. Run it with: npx tsx examples/stop-condition.ts
import { ExecutionLoop, type StopCondition, stopCondition, tool } from 'loopwright';
import { dryRun, type SketchedIteration, scriptedModel } from 'loopwright/testing';
import * as z from 'zod';

/** Stops an agent that keeps researching and writes nothing down. It is warned one iteration earlier. */
function nothingSaved(limit: number): StopCondition<'nothing_saved'> {
  return stopCondition('nothing_saved', {
    initial: () => 0,
    step: (idle, { calls, afterUser }) => {
      if (calls.some(({ name, status }) => name === 'save' && status === 'ok')) return 0;
      return afterUser ? 1 : idle + 1;
    },
    check: (idle) => {
      if (idle >= limit) return `Saved nothing in ${idle} iterations`;
      return idle === limit - 1 && { nudge: 'Save what you have found before you search again.' };
    },
  });
}

const search: SketchedIteration = { call: 'search', usage: { inputTokens: 900, outputTokens: 100 } };
const dry = await dryRun(nothingSaved(3), [search, { call: 'save' }, search, search, search, search, search]);
console.log(`Dry: nudged after ${dry.nudges[0]?.iterations}, stopped after ${dry.stop?.iterations}`);
console.log(`Dry: saved ${dry.saved.iterations} iterations and ${dry.saved.totalTokens} tokens`);

const loop = new ExecutionLoop({
  model: scriptedModel(({ messages }) => ({ call: 'search', input: { page: messages.length } })),
  tools: {
    search: tool({ input: z.object({ page: z.number() }), idempotent: true, execute: ({ page }) => `Page ${page}` }),
    save: tool({ input: z.object({ text: z.string() }), execute: () => 'Saved' }),
  },
  stopWhen: [nothingSaved(3)],
});
loop.on('nudge', ({ text }) => console.log(`Live: ${text}`));

const result = await loop.run('Research tide pools');
if (result.reason === 'nothing_saved') console.log(`Live: ${result.detail}`);
