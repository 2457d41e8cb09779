export { type AcpAgent, acpAgent } from './acp-agent.js';
export type { CallKind } from './call-kinds.js';
export type { AcpAgentOptions } from './options.js';
