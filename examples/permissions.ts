// One policy allows, denies or asks about every call. Run it with: npx tsx examples/permissions.ts
import { ExecutionLoop, type RunView, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import * as z from 'zod';

type User = { role: 'viewer' | 'editor' };

const pages = new Map([
  ['home', 'Welcome'],
  ['draft', 'To do'],
]);
const input = z.object({ page: z.string() });
const read = tool({ input, idempotent: true, execute: ({ page }) => pages.get(page) });
const remove = tool({ input, execute: ({ page }) => pages.delete(page) });

const model = scriptedModel([
  { call: 'read', input: { page: 'draft' } },
  { call: 'remove', input: { page: 'draft' } },
  'You may not remove pages.',
  { call: 'remove', input: { page: 'home' } },
  { call: 'remove', input: { page: 'draft' } },
  'The draft is gone, and the home page stays.',
]);

const loop = new ExecutionLoop({
  model,
  tools: { read, remove },
  hooks: [
    {
      beforeCall: (call, { context }: RunView<User>) => {
        if (call.name === 'read') return undefined;
        if (context.role !== 'editor') return { deny: 'Only editors can change pages.' };
        return call.input.page === 'home' ? { deny: 'The home page must stay.' } : 'ask';
      },
    },
  ],
});
loop.on('observe', ({ name, status, output }) => console.log(`${name} ${status}: ${output}`));

await loop.run('Remove the draft', { context: { role: 'viewer' } });

const context: User = { role: 'editor' };
const result = await loop.run('Remove every page', { context });
if (result.reason === 'approval') {
  for (const { name, input } of result.pending) console.log(`Approving ${name} of ${input.page}`);
  const approvals = Object.fromEntries(result.pending.map(({ callId }) => [callId, true]));
  await loop.resume(result.sessionId, { context, approvals });
}
console.log('Left:', ...pages.keys());
