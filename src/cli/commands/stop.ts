import { AutonomousTrigger, type TriggerStatus } from '../../index.js';
import { CommandError, defineCommand, EXIT } from '../command.js';
import { describeTrigger } from '../format.js';
import type { OpenedStore } from '../open-store.js';
import { type Row, readRow } from '../overview.js';
import { reportPost } from '../posting.js';
import { shellWord } from '../shell.js';
import { statusOrThrow } from '../summary.js';

const BETWEEN_ROUNDS: readonly TriggerStatus['phase'][] = ['deciding', 'countdown', 'stopped'];

export const command = defineCommand({
  args: ['SESSION'],
  description:
    'Ends the run that is under way, paused or next in turn, or else the wait for the next round. A live run stops within a second.',
  options: { 'message-id': { type: 'string', value: 'ID', help: "Only this message's run, even if it is for later" } },
  examples: [
    ['stop order-12', 'Stop it now'],
    ['stop order-12 --message-id reminder-1', 'Take back a message that has not run'],
  ],
  async run({ args: [sessionId = ''], options, openStore, terminal }) {
    const opened = await openStore();
    const before = await statusOrThrow(opened, sessionId);
    const messageId = options['message-id'];
    if (!(await opened.sessions.stop(sessionId, { messageId }))) {
      const row = await readRow(opened, sessionId);
      if (row && messageId === undefined && (await cancelRounds(opened, row))) {
        const done = `Stopped the rounds of ${shellWord(sessionId)}.`;
        const later = 'They begin again when somebody writes to it.';
        return reportPost(
          { options, terminal, openStore },
          { sessionId, from: before.length, done, fields: {}, later },
        );
      }
      const lines = [
        `${shellWord(sessionId)} has no run to stop${messageId === undefined ? '' : ' for that message'}.`,
        ...(row?.queued ?? []).map((queued) => `A message is queued: --message-id=${shellWord(queued.messageId)}`),
        ...(row?.triggers ?? []).map((trigger) => `Its trigger stays as it is: ${describeTrigger(trigger)}`),
      ];
      throw new CommandError(lines.join('\n'), EXIT.tooLate);
    }
    return reportPost(
      { options: { ...options, 'no-wait': true }, terminal, openStore },
      {
        sessionId,
        from: before.length,
        done: `Told ${shellWord(sessionId)} to stop${messageId === undefined ? '' : " that message's run"}.`,
        fields: { messageId },
        later: before.state === 'running' ? undefined : 'No agent is at work on it, and that run will not go on.',
      },
    );
  },
});

/** Ends the session's countdowns as a driver's `interrupt` does. Resolves to whether there were any. */
async function cancelRounds({ store, sessions }: OpenedStore, { sessionId, triggers }: Row): Promise<boolean> {
  const waiting = triggers.filter(({ phase }) => BETWEEN_ROUNDS.includes(phase));
  if (waiting.length === 0) return false;
  // It has no message, and so sends nothing.
  const trigger = new AutonomousTrigger({ store, send() {}, defaultMessage: () => undefined });
  try {
    for (const { agentId } of waiting) await trigger.agentEnded({ agentId, sessionId, outcome: 'aborted' });
  } finally {
    await trigger.close();
  }
  // A round may have gone out meanwhile.
  await sessions.stop(sessionId);
  return true;
}
