import assert from 'node:assert/strict';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { mcpTools } from 'loopwright/mcp';
import { lookup } from '../harness/workload.ts';
import type { Adapter } from './index.ts';
import { lookupSchema } from './lookup-schema.ts';
import { newLoop, plain } from './loopwright.ts';

/** A client of a server in this process, whose tools are `lookup0`, `lookup1` and so on. */
export async function connect(toolCount: number): Promise<Client> {
  const server = new McpServer({ name: 'bench', version: '1' });
  for (let index = 0; index < toolCount; index++) {
    server.registerTool(`lookup${index}`, { description: 'lookup', inputSchema: lookupSchema }, async (input) => ({
      content: [{ type: 'text', text: await lookup(input) }],
    }));
  }
  const client = new Client({ name: 'bench', version: '1' });
  const [near, far] = InMemoryTransport.createLinkedPair();
  await Promise.all([server.connect(far), client.connect(near)]);
  return client;
}

export async function throughMcp(): Promise<Adapter> {
  const [remote] = Object.values(await mcpTools({ bench: await connect(1) }));
  assert.ok(remote);
  return plain(newLoop({ tools: { lookup: remote } }));
}
