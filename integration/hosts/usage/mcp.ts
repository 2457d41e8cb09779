// The example of docs/mcp.md. The suite also compiles it, which shows that both SDKs' clients fit `McpClient`.
import type { Client as Client2 } from '@modelcontextprotocol/client';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { ExecutionLoop, type Model, type RunResult } from 'loopwright';
import { mcpTools } from 'loopwright/mcp';

export async function withFilesServer(model: Model, command: string, args: string[]): Promise<RunResult> {
  const client = new Client({ name: 'my-agent', version: '1.0.0' });
  await client.connect(new StdioClientTransport({ command, args }));
  try {
    const tools = await mcpTools({ files: { client, trusted: true, needsApproval: 'unless-read-only' } });
    return await new ExecutionLoop({ model, tools }).run('Write an index of my notes.');
  } finally {
    await client.close();
  }
}

export const withVersion2 = (client: Client2): ReturnType<typeof mcpTools> => mcpTools({ files: client });
