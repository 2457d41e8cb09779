// An MCP server over stdio, written on the bare protocol so that it can do what an SDK would not let it.
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [log, mode] = process.argv.slice(2);
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const inputSchema = { type: 'object' };
let deep = { type: 'string' };
for (let level = 0; level < 200; level++) deep = { type: 'object', properties: { inner: deep } };

const tools = [
  { name: 'reply', inputSchema },
  { name: 'hang', inputSchema, annotations: { idempotentHint: true } },
  { name: 'die', inputSchema },
  { name: 'reject', inputSchema },
  { name: 'slow', inputSchema },
  { name: 'a.b', inputSchema },
  { name: 'a/b', inputSchema },
  { name: 'a_b', inputSchema },
  { name: '検索', inputSchema },
  { name: `${'long'.repeat(25)}1`, inputSchema },
  { name: `${'long'.repeat(25)}2`, inputSchema },
  { name: 'conditional', inputSchema: { type: 'object', properties: { a: { $ref: 'other.json' } }, if: {}, else: {} } },
  {
    name: 'either',
    description: 'Finds a user.',
    inputSchema: { oneOf: [{ properties: { id: { type: 'number' } } }, { properties: { email: { type: 'string' } } }] },
  },
  { name: 'bare', description: null, annotations: 'none' },
  { name: 'deep', inputSchema: deep },
  { name: 'bad_output', inputSchema: { required: true }, outputSchema: { type: 'object', $ref: '#/missing' } },
  { description: 'It has no name.' },
];

/** The calls that wait for the client's answer to a question, by the question's id. */
const asking = new Map();

function call(id, { name, arguments: input, _meta }) {
  if (name === 'die') process.exit(1);
  if (input?.ping) setInterval(() => send({ id: `ping${Math.random()}`, method: 'ping' }), 50).unref();
  if (input?.ask) {
    const params = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };
    send({ id: `ask${id}`, method: 'elicitation/create', params });
    if (input.ask === 'withdrawn') send({ method: 'notifications/cancelled', params: { requestId: `ask${id}` } });
    return asking.set(`ask${id}`, () => call(id, { name }));
  }
  if (input?.die) process.exit(1);
  if (name === 'hang') return;
  if (name === 'reject') return send({ id, error: { code: -32602, message: 'No such city', ...input } });
  if (name === 'reply') return send({ id, result: input });
  const answer = () => send({ id, result: { content: [{ type: 'text', text: `ran ${name}` }] } });
  if (name !== 'slow') return answer();
  let progress = 0;
  const timer = setInterval(() => {
    send({ method: 'notifications/progress', params: { progressToken: _meta.progressToken, progress: ++progress } });
    if (progress < input.ticks) return;
    clearInterval(timer);
    answer();
  }, 50);
}

for await (const line of createInterface({ input: process.stdin })) {
  appendFileSync(log, `${line}\n`);
  const { id, method, params } = JSON.parse(line);
  if (method === 'initialize') {
    const capabilities = mode === 'no-tools' ? {} : { tools: {} };
    const serverInfo = { name: 'odd', version: '1' };
    send({ id, result: { protocolVersion: params.protocolVersion, capabilities, serverInfo } });
  } else if (method === 'tools/list' && mode.startsWith('empty-cursor')) {
    const isSecond = params?.cursor === '';
    if (isSecond && mode.endsWith('refused')) send({ id, error: { code: -32602, message: 'Invalid cursor' } });
    else if (isSecond && mode.endsWith('valid')) send({ id, result: { tools: tools.slice(1, 2) } });
    else send({ id, result: { tools: tools.slice(0, 1), nextCursor: '' } });
  } else if (method === 'tools/list') {
    const from = Number(params?.cursor ?? 0);
    const nextCursor = mode === 'endless' ? '0' : from + 4 < tools.length ? String(from + 4) : undefined;
    send({ id, result: { tools: tools.slice(from, from + 4), nextCursor } });
  } else if (method === 'tools/call') call(id, params);
  else if (method === undefined) asking.get(id)?.();
}
