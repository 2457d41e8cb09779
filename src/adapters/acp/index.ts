export { type AcpAgent, acpAgent } from './acp-agent.js';
export type { AcpAgentOptions, CallKind } from './options.js';
