import type { AgentSession, LoopwrightError } from '../../index.js';
import { COMMAND } from './manifest.js';

/** Records of a newer version, or that cannot be opened just now, are not damaged, and are never deleted. */
export function isDamagedRecords(error: unknown): boolean {
  return (error as LoopwrightError | undefined)?.code === 'damaged_journal';
}

/** The step that mends a damaged session. */
export function repairAdvice({ agentId, sessionId }: AgentSession): string {
  const command = `openclaw ${COMMAND.name} resume ${shellWord(agentId)} --session ${shellWord(sessionId)}`;
  return `To start its loop afresh, send /${COMMAND.name} resume in its chat, or run: ${command}`;
}

function shellWord(text: string): string {
  return /^[\w:@+.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
