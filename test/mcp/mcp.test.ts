import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { testMcpClient } from './any-client.js';

testMcpClient({ Client, Stdio: StdioClientTransport, Http: StreamableHTTPClientTransport });
