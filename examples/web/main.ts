// An agent behind a web page: `npx tsx examples/web/main.ts`. Its model is a script, so it needs no key.
import { ExecutionLoop, tool } from 'loopwright';
import { type ScriptStep, scriptedModel } from 'loopwright/testing';
import * as z from 'zod';
import { serveAgent } from './server.js';

const words = (text: string): { stream: string[]; delayMs: number } => ({ stream: text.split(/(?<= )/), delayMs: 60 });

const model = scriptedModel(({ messages }): ScriptStep => {
  const last = messages.at(-1);
  if (last?.role !== 'tool') return { ...words('I will look for overdue invoices first.'), call: 'list_overdue' };
  if (last.name === 'list_overdue') {
    const input = { to: 'billing@example.com', subject: 'Invoice 1042 is 12 days overdue' };
    return { ...words('One invoice is overdue. I have drafted a reminder.'), call: 'send_email', input };
  }
  return words(last.status === 'ok' ? 'The reminder is on its way.' : 'I have not sent the reminder.');
});

const loop = new ExecutionLoop({
  model,
  tools: {
    list_overdue: tool({ idempotent: true, execute: () => [{ invoice: 1042, daysOverdue: 12 }] }),
    send_email: tool({
      input: z.object({ to: z.email(), subject: z.string() }),
      needsApproval: true,
      execute: ({ to }) => `Pretended to write to ${to}`,
    }),
  },
});

const { url } = await serveAgent(loop, Number(process.env.PORT ?? 3000));
console.log(`Open ${url}`);
