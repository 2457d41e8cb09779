import { CommandError, defineCommand, EXIT } from '../command.js';
import { describeTrigger } from '../format.js';
import { readRow } from '../overview.js';
import { reportPost } from '../posting.js';
import { shellWord } from '../shell.js';
import { statusOrThrow } from '../summary.js';

export const command = defineCommand({
  args: ['SESSION'],
  description: 'Ends the run that is under way, paused or next in turn. A live run stops within a second.',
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
