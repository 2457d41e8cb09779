export type { McpClient } from './client.js';
export { type McpServerOptions, mcpTools } from './mcp-tools.js';
