// The agent asks a question, and pauses until you answer it. Run it with: npx tsx examples/ask-the-user.ts
import { createInterface } from 'node:readline/promises';
import { ExecutionLoop, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import * as z from 'zod';

const model = scriptedModel([
  { call: 'ask', input: { question: 'For how many people?' } },
  ({ messages }) => `I have booked a table for ${messages.findLast((message) => message.role === 'tool')?.output}.`,
]);

// It has no `execute`, so each call waits for `sessions.resolve`.
const ask = tool({ description: 'Ask the user a question', input: z.object({ question: z.string() }) });
const loop = new ExecutionLoop({ model, tools: { ask } });
const terminal = createInterface({ input: process.stdin, output: process.stdout });

let result = await loop.run('Book a table for tonight', { sessionId: 'dinner' });
while (result.reason === 'waiting') {
  for (const { callId, input } of result.pending) {
    await loop.sessions.resolve('dinner', callId, { output: await terminal.question(`${input.question} `) });
  }
  result = await loop.resume('dinner');
}
console.log(result.output);
terminal.close();
