// An agent behind a `useChat` page. Its model is a script, so it needs no key.
import { tool } from 'ai';
import { ExecutionLoop } from 'loopwright';
import { fromAiSdkTools } from 'loopwright/ai-sdk';
import { FileCheckpointStore } from 'loopwright/node';
import { type ScriptStep, scriptedModel } from 'loopwright/testing';
import * as z from 'zod';
import { serveAgent } from './server.js';

const words = (text: string): { stream: string[]; delayMs: number } => ({ stream: text.split(/(?<= )/), delayMs: 120 });

const model = scriptedModel(({ messages }): ScriptStep => {
  const last = messages.at(-1);
  if (last?.role !== 'tool') {
    return {
      ...words('I will look for overdue invoices first.'),
      calls: [{ call: 'list_overdue' }, { call: 'time_zone' }],
    };
  }
  if (last.name === 'time_zone') {
    const input = { to: 'billing@example.com', subject: 'Invoice 1042 is 12 days overdue' };
    return { ...words('One invoice is overdue. I have drafted a reminder.'), call: 'send_email', input };
  }
  const outcome = last.status === 'ok' ? 'The reminder is on its way.' : 'I have not sent the reminder.';
  return words(`${outcome} No other invoice is due before the end of the month.`);
});

const tools = fromAiSdkTools({
  list_overdue: tool({ inputSchema: z.object({}), execute: () => [{ invoice: 1042, daysOverdue: 12 }] }),
  // It has no `execute`, since the page answers it.
  time_zone: tool({ inputSchema: z.object({}), outputSchema: z.string() }),
  send_email: tool({
    inputSchema: z.object({ to: z.email(), subject: z.string() }),
    needsApproval: true,
    execute({ to }) {
      console.log('Pretending to send an email');
      return `Sent to ${to}`;
    },
  }),
});

const loop = new ExecutionLoop({ model, tools, store: new FileCheckpointStore('.loops') });
const { url } = await serveAgent(loop, Number(process.env.PORT ?? 3000));
console.log(`Open ${url}`);
