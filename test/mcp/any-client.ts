import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { RetryPolicy } from 'loopwright';
import { mcpTools } from 'loopwright/mcp';
import { expect, onTestFinished, test } from 'vitest';
import { callOnce, serversFor } from './support.js';

const eager = { tools: new RetryPolicy({ maxRetries: 2, minDelayMs: 1 }) };

/** What `mcpTools` does with a client of either major of the SDK. */
export function testMcpClient({ Client, Stdio, Http }) {
  const { odd } = serversFor({ Client, Stdio });

  test("a file's data is taken out of a structured result that holds it", async () => {
    const tools = await mcpTools({ odd: (await odd()).client });
    const data = randomBytes(300_000).toString('base64');
    const structuredContent = { width: 3, url: `data:image/png;base64,${data}` };
    const content = [
      { type: 'image', mimeType: 'image/png', data },
      { type: 'text', text: JSON.stringify(structuredContent) },
    ];
    const { output, files } = await callOnce(tools, 'odd__reply', { content, structuredContent });
    expect(output).toEqual({ width: 3, url: 'data:image/png;base64,[the data of a file in this result]' });
    expect(files).toHaveLength(1);
  });

  test("the time that a person takes over the server's question is not idle time", async () => {
    const { client } = await odd();
    client.fallbackRequestHandler = () => sleep(3000, { action: 'decline' });
    const tools = await mcpTools({ odd: { client, idleTimeoutMs: 1500 } });
    const results = await Promise.all(['odd__bare', 'odd__hang'].map((name) => callOnce(tools, name, { ask: true })));
    expect(results.map(({ status }) => status)).toEqual(['ok', 'unknown']);
  });

  test('arguments of a type that the schema does not allow get their plain reading, and no others', async () => {
    const { client, received } = await odd();
    await callOnce(await mcpTools({ odd: client }), 'odd__either', { id: '5', email: '6' });
    expect(JSON.stringify(received('tools/call'))).toContain('{"id":5,"email":"6"}');
  });

  test('every page is read, and odd names and schemas become ones that providers accept', async () => {
    const { client, received } = await odd();
    const tools = await mcpTools({ odd: client });
    expect(received('tools/list')).toHaveLength(5);
    expect(Object.keys(tools)).toHaveLength(16);
    for (const [name, { schema }] of Object.entries(tools)) {
      expect(name).toMatch(/^[a-zA-Z][\w-]{0,63}$/);
      expect(schema.json).toMatchObject({ type: 'object', properties: {} });
    }
    expect(tools.odd__bad_output.schema.json).toEqual({ type: 'object', properties: {} });
    expect(tools.odd__conditional.schema.json.properties).toEqual({ a: { $ref: 'other.json' } });
    expect(tools.odd__either.schema.json).toEqual({
      type: 'object',
      properties: { id: { type: 'number' }, email: { type: 'string' } },
    });
    expect(tools.odd__either.description).toMatch(/^Finds a user.\n\nThe arguments must also fit: {"oneOf"/);

    const outputs = new Set();
    for (const name of Object.keys(tools).slice(5)) outputs.add((await callOnce(tools, name)).output);
    expect([...outputs].filter((output) => output.startsWith('ran '))).toHaveLength(11);
    expect(outputs).toContain('ran 検索');
    // Journals hold these names, so they must not change.
    expect(tools).toHaveProperty('odd__a_b_2e7336dc');
  });

  test('a server without tools gives none, and an endless list is refused', async () => {
    expect(await mcpTools({ odd: (await odd('no-tools')).client })).toEqual({});
    await expect(mcpTools({ odd: (await odd('endless')).client })).rejects.toThrow(/odd: .*more than 1000 pages/);
  });

  test('results keep what a model can read, and say what was left out', async () => {
    const tools = await mcpTools({ odd: (await odd()).client });
    const reply = (result) => callOnce(tools, 'odd__reply', result);
    const mixed = await reply({
      content: [
        { type: 'audio', mimeType: 'audio/wav', data: 'AAAA' },
        { type: 'image', mimeType: 'image/svg+xml', data: 'AAAA' },
        { type: 'resource', resource: { uri: 'file:///a.pdf', mimeType: 'application/pdf', blob: 'AAAA' } },
      ],
    });
    expect(mixed.output).toBe(
      '[a file of type audio/wav was left out]\n[a file of type image/svg+xml was left out]\n[resource file:///a.pdf]',
    );
    expect(mixed.files).toEqual([{ type: 'file', mediaType: 'application/pdf', data: 'AAAA' }]);
    const both = await reply({ content: [{ type: 'text', text: 'One row' }], structuredContent: { rows: [7] } });
    expect(both.output).toEqual({ text: 'One row', structuredContent: { rows: [7] } });
    expect(await reply({ content: [] })).toMatchObject({ status: 'ok', output: '' });
    expect((await reply({ toolResult: 'Paid' })).output).toBe('Paid');
  });

  test("an error result or a JSON-RPC error is an error, in the server's words", async () => {
    const tools = await mcpTools({ odd: (await odd()).client });
    const failure = { isError: true, content: [{ type: 'text', text: 'The disk is full' }] };
    expect(await callOnce(tools, 'odd__reply', failure)).toMatchObject({
      status: 'error',
      output: 'odd__reply failed: The disk is full',
    });
    expect(await callOnce(tools, 'odd__reject')).toMatchObject({
      status: 'error',
      output: expect.stringContaining('No such city'),
    });
  });

  test('silence leaves the outcome unknown, and only a trusted idempotent tool is sent again', async () => {
    const { client, received } = await odd();
    const tools = await mcpTools({
      no: { client, idleTimeoutMs: 1500 },
      yes: { client, idleTimeoutMs: 1500, trusted: true },
    });
    expect((await callOnce(tools, 'no__hang', {}, { retry: eager })).status).toBe('unknown');
    await expect.poll(() => received('notifications/cancelled')).toHaveLength(1);
    expect(received('tools/call')).toHaveLength(1);
    await callOnce(tools, 'yes__hang', {}, { retry: eager });
    await expect.poll(() => received('tools/call')).toHaveLength(4);
  });

  test.for([
    ['valid', ['odd__reply', 'odd__hang']],
    ['refused', ['odd__reply']],
    ['ignored', ['odd__reply']],
  ])('an empty cursor is followed, and is %s', async ([kind, names]) => {
    const { client, received } = await odd(`empty-cursor-${kind}`);
    expect(Object.keys(await mcpTools({ odd: client }))).toEqual(names);
    expect(received('tools/list').map(({ params }) => params.cursor)).toEqual([undefined, '']);
  });

  test.for([
    ['text/plain', 'utf8'],
    ['Text/CSV; charset=ISO-8859-1', 'latin1'],
    ['application/json', 'utf8'],
    [undefined, 'utf8'],
  ])('a blob of type %s gives its text', async ([mimeType, encoding]) => {
    const resource = { uri: 'a:b', mimeType, blob: Buffer.from('"Grüße"\n', encoding).toString('base64') };
    const tools = await mcpTools({ odd: (await odd()).client });
    const { output } = await callOnce(tools, 'odd__reply', { content: [{ type: 'resource', resource }] });
    expect(output).toBe('[resource a:b]\n"Grüße"\n');
  });

  test.for([{ ask: 'withdrawn' }, { ping: true }])('a silent server is given up on despite %j', async (input) => {
    const { client } = await odd();
    client.fallbackRequestHandler = () => new Promise(() => {});
    const tools = await mcpTools({ odd: { client, idleTimeoutMs: 500 } });
    expect(await callOnce(tools, 'odd__hang', input)).toMatchObject({
      status: 'unknown',
      output: expect.stringContaining('silent for 500 ms'),
    });
  });

  test('progress keeps a long call alive', async () => {
    const tools = await mcpTools({ odd: { client: (await odd()).client, idleTimeoutMs: 2000 } });
    expect((await callOnce(tools, 'odd__slow', { ticks: 60 })).output).toBe('ran slow');
  });

  test('a server that dies in a call leaves it unknown, and a later call is known not to have run', async () => {
    const tools = await mcpTools({ odd: (await odd()).client });
    expect((await callOnce(tools, 'odd__die', {}, { retry: eager })).status).toBe('unknown');
    expect(await callOnce(tools, 'odd__bare')).toMatchObject({
      status: 'error',
      output: expect.stringContaining('was not sent'),
    });
  });

  test('a trusted tool whose server dies stays unknown, though its retry was not sent', async () => {
    const { client, received } = await odd();
    const tools = await mcpTools({ odd: { client, trusted: true } });
    expect((await callOnce(tools, 'odd__hang', { die: true }, { retry: eager })).status).toBe('unknown');
    expect(received('tools/call')).toHaveLength(1);
  });

  test("an error's code decides its outcome, and its words do not", async () => {
    const tools = await mcpTools({ odd: (await odd()).client });
    const text = 'Timed out: connection closed, HTTP 504';
    const results = [
      await callOnce(tools, 'odd__reply', { isError: true, content: [{ type: 'text', text }] }),
      await callOnce(tools, 'odd__reject', { message: text }),
      await callOnce(tools, 'odd__reject', { code: -32001, message: 'No' }),
    ];
    expect(results.map(({ status }) => status)).toEqual(['error', 'error', 'unknown']);
  });

  test('over HTTP, a 4xx or a refused connection is an error, and a 5xx or a reset is unknown', async () => {
    const server = createServer(async (request, response) => {
      response.setHeader('connection', 'close');
      if (request.method !== 'POST') return response.writeHead(405).end();
      const { id, method, params } = await json(request);
      if (method === 'tools/call') {
        const { status } = params.arguments;
        return status ? response.writeHead(status).end() : request.socket.destroy();
      }
      if (id === undefined) return response.writeHead(202).end();
      const hello = { ...params, capabilities: { tools: {} }, serverInfo: { name: 'http', version: '1' } };
      const result = method === 'initialize' ? hello : { tools: [{ name: 'pay' }] };
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ jsonrpc: '2.0', id, result }));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close());
    const client = new Client({ name: 'test', version: '1' });
    await client.connect(new Http(new URL(`http://127.0.0.1:${server.address().port}`)));
    onTestFinished(() => client.close());
    const tools = await mcpTools({ web: client });
    const outcomes = [];
    for (const status of [401, 429, 500, 504, 0]) outcomes.push((await callOnce(tools, 'web__pay', { status })).status);
    expect(outcomes).toEqual(['error', 'error', 'unknown', 'unknown', 'unknown']);
    await once(server.close(), 'close');
    expect(await callOnce(tools, 'web__pay')).toMatchObject({
      status: 'error',
      output: expect.stringContaining('ECONNREFUSED'),
    });
  });

  test('aborting the run cancels the call at the server', async () => {
    const { client, received } = await odd();
    const controller = new AbortController();
    const tools = await mcpTools({ odd: { client, idleTimeoutMs: Infinity } });
    const result = callOnce(tools, 'odd__hang', {}, { signal: controller.signal });
    await expect.poll(() => received('tools/call')).toHaveLength(1);
    controller.abort();
    expect((await result).status).toBe('unknown');
    await expect
      .poll(() => received('notifications/cancelled')[0]?.params.requestId)
      .toBe(received('tools/call')[0].id);
  });

  test('misuse names its cause', async () => {
    const { client } = await odd();
    for (const [servers, message] of [
      [client, 'expected clients by name'],
      [{ a__b: client }, 'a__b: expected a name'],
      [{ odd: {} }, 'client: expected a Client'],
      [{ odd: new Client({ name: 'test', version: '1' }) }, 'expected a connected client'],
      [{ odd: { client, trust: true } }, 'trust'],
      [{ odd: { client, idleTimeoutMs: 0 } }, 'idleTimeoutMs'],
      [{ odd: { client, only: ['dei'] } }, 'only: no tool "dei"'],
      [{ odd: { client, needsApproval: ['odd__die'] } }, 'needsApproval: no tool "odd__die"'],
    ]) {
      const error = { code: 'invalid_option', message: expect.stringContaining(message) };
      await expect(mcpTools(servers)).rejects.toMatchObject(error);
    }
  });
}
