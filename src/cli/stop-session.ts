import { AutonomousTrigger } from '../index.js';
import type { OpenedStore } from './open-store.js';
import { isBetweenRounds, readRow } from './overview.js';

/** Ends a session's run, or else the wait for its next round. Resolves to which, or to `false` if it has neither. */
export async function stopSession(opened: OpenedStore, sessionId: string): Promise<'run' | 'rounds' | false> {
  const { store, sessions } = opened;
  if (await sessions.stop(sessionId)) return 'run';
  const waiting = (await readRow(opened, sessionId))?.triggers.filter(isBetweenRounds) ?? [];
  if (waiting.length === 0) return false;
  // This is what a driver's `interrupt` does. The trigger has no message, and so sends nothing.
  const trigger = new AutonomousTrigger({ store, send() {}, defaultMessage: () => undefined });
  try {
    for (const { agentId } of waiting) await trigger.agentEnded({ agentId, sessionId, outcome: 'aborted' });
  } finally {
    await trigger.close();
  }
  // A round may have gone out meanwhile.
  await sessions.stop(sessionId);
  return 'rounds';
}
