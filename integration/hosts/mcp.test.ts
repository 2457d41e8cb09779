// Version 1 of the SDK, and the reference servers. test/mcp has the same tests on version 2.
import { randomBytes } from 'node:crypto';
import { realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client as Client2 } from '@modelcontextprotocol/client';
import { StdioClientTransport as Stdio2 } from '@modelcontextprotocol/client/stdio';
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as Stdio1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as Http1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { mcpTools } from 'loopwright/mcp';
import { scriptedModel } from 'loopwright/testing';
import { describe, expect, test } from 'vitest';
import { testMcpClient } from '../../test/mcp/any-client.js';
import { callOnce, serversFor } from '../../test/mcp/support.js';
import { tempDir } from '../../test/support/temp-dir.js';
import { withFilesServer } from './usage/mcp.js';

const reference = (name) =>
  join(import.meta.dirname, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

describe('with SDK 1', () => testMcpClient({ Client: Client1, Stdio: Stdio1, Http: Http1 }));

describe.for([
  ['SDK 1', Client1, Stdio1],
  ['SDK 2', Client2, Stdio2],
])('the reference servers, with %s', ([, Client, Stdio]) => {
  const { connect } = serversFor({ Client, Stdio });

  test('the reference server gives text, images, structure, resources and errors', async () => {
    const tools = await mcpTools({ all: await connect(reference('everything'), 'stdio') });

    expect(await callOnce(tools, 'all__get-sum', { a: 2, b: 3 })).toMatchObject({
      status: 'ok',
      output: 'The sum of 2 and 3 is 5.',
    });
    const { files } = await callOnce(tools, 'all__get-tiny-image');
    expect(files[0].mediaType).toBe('image/png');
    expect(Buffer.from(files[0].data, 'base64').toString('latin1', 1, 4)).toBe('PNG');
    const weather = await callOnce(tools, 'all__get-structured-content', { location: 'Chicago' });
    expect(Object.keys(weather.output)).toEqual(['temperature', 'conditions', 'humidity']);
    expect((await callOnce(tools, 'all__get-resource-links', { count: 1 })).output).toContain('demo://resource');
    expect((await callOnce(tools, 'all__get-resource-reference')).output).toMatch(/\[resource demo:.*\]\nResource 1/);
    const invalid = await callOnce(tools, 'all__get-sum', { a: 'two' });
    expect(invalid).toMatchObject({ status: 'error', output: expect.stringContaining('expected number') });
    expect(tools).not.toHaveProperty('all__simulate-research-query'); // it can only run as a task
  });

  test('two servers with the same tools each get their own calls', async () => {
    const [home, work] = [realpathSync(tempDir()), realpathSync(tempDir())];
    const tools = await mcpTools({
      home: await connect(reference('filesystem'), home),
      work: await connect(reference('filesystem'), work),
    });
    await callOnce(tools, 'work__write_file', { path: join(work, 'a.txt'), content: 'hello' });
    expect((await callOnce(tools, 'work__read_text_file', { path: join(work, 'a.txt') })).output).toBe('hello');
    expect((await callOnce(tools, 'home__read_text_file', { path: join(work, 'a.txt') })).status).toBe('error');
  });

  test("a server's hints count only if it is trusted", async () => {
    const client = await connect(reference('filesystem'), tempDir());
    const tools = await mcpTools({
      no: { client, needsApproval: 'unless-read-only' },
      yes: { client, needsApproval: 'unless-read-only', trusted: true },
      few: { client, only: ['move_file', 'read_text_file'], needsApproval: ['move_file'] },
    });
    expect(tools.no__read_text_file).toMatchObject({ idempotent: false, needsApproval: true });
    expect(tools.no__write_file).toMatchObject({ idempotent: false, needsApproval: true });
    expect(tools.yes__read_text_file).toMatchObject({ idempotent: true, needsApproval: false });
    expect(tools.yes__write_file).toMatchObject({ idempotent: true, needsApproval: true });
    expect(tools.yes__move_file).toMatchObject({ idempotent: false, needsApproval: true });
    const few = Object.entries(tools).filter(([name]) => name.startsWith('few'));
    expect(few.map(([name, { needsApproval }]) => [name, needsApproval])).toEqual([
      ['few__read_text_file', false],
      ['few__move_file', true],
    ]);
  });

  test('a file that the structured result repeats is shown once', async () => {
    const folder = realpathSync(tempDir());
    const tools = await mcpTools({ fs: await connect(reference('filesystem'), folder) });
    const read = (name, bytes) => {
      writeFileSync(join(folder, name), bytes);
      return callOnce(tools, 'fs__read_media_file', { path: join(folder, name) });
    };
    const bytes = randomBytes(300_000);
    const data = bytes.toString('base64');
    expect(await read('a.png', bytes)).toMatchObject({ output: '', files: [{ mediaType: 'image/png', data }] });
    expect((await read('a.wav', bytes)).output).toBe('[a file of type audio/wav was left out]');
    expect((await read('a.bin', bytes)).output).toMatch(/a\.bin]\n\[a file of type \S+ was left out]$/);
    expect((await read('a.txt', 'Grüße')).output).toMatch(/a\.txt]\nGrüße$/);
  });

  test("the time that a person takes over the reference server's question is not idle time", async () => {
    const client = await connect(reference('everything'), 'stdio');
    client.fallbackRequestHandler = () => sleep(3000, { action: 'decline' });
    const tools = await mcpTools({ all: { client, idleTimeoutMs: 1500 } });
    expect((await callOnce(tools, 'all__trigger-elicitation-request')).status).toBe('ok');
  });
});

test("the manual's example pauses before a write", async () => {
  const folder = realpathSync(tempDir());
  const model = scriptedModel([
    { call: 'files__list_directory', input: { path: folder } },
    { call: 'files__write_file', input: { path: join(folder, 'index.md'), content: '' } },
  ]);
  const result = await withFilesServer(model, process.execPath, [reference('filesystem'), folder]);
  expect(result).toMatchObject({ status: 'paused', iterations: 1, pending: [{ name: 'files__write_file' }] });
});
