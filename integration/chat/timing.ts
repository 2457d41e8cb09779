// Prints the table in docs/reference/benchmarks.md: `npx tsx --tsconfig integration/chat/tsconfig.json integration/chat/timing.ts`.
import { tool as aiSdkTool } from 'ai';
import { ExecutionLoop, MemoryCheckpointStore, type Model, maxIterations, tool } from 'loopwright';
import * as adapter from 'loopwright/ai-sdk';
import * as z from 'zod';

const SIZES = [100, 1000];
const SAMPLES = 15;
const MESSAGES = 100;

const input = z.object({ n: z.int() });
const execute = ({ n }: { n: number }): string => `Result ${n}`;
const own = { look: tool({ input, execute }) };
const converted = adapter.fromAiSdkTools({ look: aiSdkTool({ inputSchema: input, execute }) });

/** A loop whose runs take `steps` calls. Its model yields between deltas, so that a stream sees each one. */
function loopOf(steps: number, tools: typeof converted = own): ExecutionLoop {
  let n = 0;
  const model: Model = async (_, { onDelta }) => {
    for (const text of ['Let ', 'me ', 'look']) {
      onDelta({ type: 'text', text });
      await new Promise(setImmediate);
    }
    const calls = ++n % (steps + 1) ? [{ type: 'tool-call', name: 'look', input: { n } } as const] : [];
    return { content: [{ type: 'text', text: 'Let me look' }, ...calls], finish: 'stop' };
  };
  return new ExecutionLoop({ model, tools, store: new MemoryCheckpointStore(), stopWhen: [maxIterations(Infinity)] });
}

async function talk(loop: ExecutionLoop, messages: number): Promise<void> {
  const handler = adapter.createChatHandler(loop, { authorize: () => true });
  for (let count = 0; count < messages; count++) {
    const message = { id: crypto.randomUUID(), role: 'user', parts: [{ type: 'text', text: 'Go' }] };
    const init = { method: 'POST', headers: { 'content-type': 'application/json' } };
    const response = await handler(
      new Request('http://localhost/', { ...init, body: JSON.stringify({ id: 's', message }) }),
    );
    const [text] = await Promise.all([response.text(), loop.resume('s')]);
    if (!text.includes('"completed"')) throw new Error(text);
  }
}

async function finished(steps: number) {
  const loop = loopOf(steps);
  return { loop, history: (await loop.run('Go', { sessionId: 's' })).messages };
}

/** Each prepares some work of a size, which gives the number of units to divide its time by if that is not the size. */
const CASES: Record<string, (size: number) => Promise<() => unknown>> = {
  'A step, with a tool of our own': async (size) => () => loopOf(size).run('Go'),
  'A step, with `fromAiSdkTools`': async (size) => () => loopOf(size, converted).run('Go'),
  'A step, streamed by the handler': async (size) => () => talk(loopOf(size), 1),
  async 'A message and its answer, after that many others'(size) {
    const loop = loopOf(0);
    for (let count = 0; count < size; count++) await loop.run('Go', { sessionId: 's' });
    return () => talk(loop, MESSAGES).then(() => MESSAGES);
  },
  async '`readUIMessages`, for each step'(size) {
    const { loop } = await finished(size);
    return () => adapter.readUIMessages(loop, 's');
  },
  async 'To model messages and back, for each step'(size) {
    const { history } = await finished(size);
    return () => adapter.fromModelMessages(adapter.toModelMessages(history));
  },
  async 'To UI messages and back, for each step'(size) {
    const { history } = await finished(size);
    return () => adapter.fromUIMessages(adapter.toUIMessages(history));
  },
};

for (const [name, prepare] of Object.entries(CASES)) {
  const samples = SIZES.map((): number[] => []);
  for (let round = 0; round < SAMPLES; round++) {
    for (const [index, size] of SIZES.entries()) {
      const work = await prepare(size);
      const before = process.cpuUsage();
      const units = await work();
      const { user, system } = process.cpuUsage(before);
      samples[index]?.push((user + system) / (typeof units === 'number' ? units : size));
    }
  }
  const medians = samples.map((times) => `${times.sort((a, b) => a - b)[SAMPLES >> 1]?.toFixed(0)} µs`);
  console.log(`| ${name} | ${medians.join(' | ')} |`);
}
