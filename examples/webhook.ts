// A tool starts a job, and the job's webhook gives the call its result. Run it with: npx tsx examples/webhook.ts
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { ExecutionLoop, LoopwrightError, MemoryCheckpointStore, openSessions, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import * as z from 'zod';

// With a file or Postgres store, the agent and the receiver can be separate processes, and either can restart.
const store = new MemoryCheckpointStore();
const secret = process.env.WEBHOOK_SECRET || randomUUID();
const report = z.object({ sessionId: z.string(), callId: z.string(), file: z.string() });

// The receiver needs only the store.
const sessions = openSessions(store);
const server = createServer(async (request, response) => {
  if (request.headers.authorization !== `Bearer ${secret}`) return response.writeHead(401).end();
  try {
    const { sessionId, callId, file } = report.parse(JSON.parse(await text(request)));
    await sessions.resolve(sessionId, callId, { output: file });
    response.writeHead(204).end();
  } catch (error) {
    // Services deliver a webhook more than once. The first result stands, and a repeat needs no retry.
    const isRepeat = error instanceof LoopwrightError && error.code === 'not_pending';
    const isMalformed = error instanceof SyntaxError || error instanceof z.ZodError;
    response.writeHead(isRepeat ? 200 : isMalformed ? 400 : 500).end();
  }
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const { port } = z.object({ port: z.int() }).parse(server.address());

// The queue of a rendering service.
const jobs: z.infer<typeof report>[] = [];

const render = tool({
  description: 'Render a video',
  input: z.object({ title: z.string() }),
  execute: ({ title }, call) => {
    jobs.push({ sessionId: call.sessionId, callId: call.callId, file: `${title}.mp4` });
    return call.wait({ expiresAt: Date.now() + 3_600_000 });
  },
});

const model = scriptedModel([{ call: 'render', input: { title: 'intro' } }, 'Your video is ready.']);
const loop = new ExecutionLoop({ model, tools: { render }, store });
loop.on('observe', ({ output }) => console.log(`Rendered ${output}`));
console.log((await loop.run('Render the intro', { sessionId: 'video' })).reason);

// The service finishes, and reports each job twice.
for (const job of [...jobs, ...jobs]) {
  const request = { method: 'POST', headers: { authorization: `Bearer ${secret}` }, body: JSON.stringify(job) };
  console.log(`Webhook: ${(await fetch(`http://127.0.0.1:${port}`, request)).status}`);
}

// In a server, `loop.serve()` does this whenever a result arrives.
console.log((await loop.resume('video')).output);
server.close();
