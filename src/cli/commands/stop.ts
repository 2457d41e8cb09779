import { CommandError, defineCommand, EXIT } from '../command.js';
import { describeTrigger } from '../format.js';
import type { OpenedStore } from '../open-store.js';
import { readRow } from '../overview.js';
import { reportPost } from '../posting.js';
import { shellWord } from '../shell.js';
import { stopSession } from '../stop-session.js';
import { statusOrThrow } from '../summary.js';

export const command = defineCommand({
  args: ['SESSION'],
  description:
    'Ends the run that is under way, paused or next in turn, or else the wait for the next round.\n' +
    'A live run stops within a second. A trigger sends no more rounds until somebody writes to the session.',
  options: { 'message-id': { type: 'string', value: 'ID', help: "Only this message's run, even if it is for later" } },
  json: '{ sessionId, messageId, takenUp }',
  exitCodes: { [EXIT.ok]: 'The stop is stored', [EXIT.tooLate]: 'There is nothing to stop' },
  examples: [
    ['stop order-12', 'Stop it now'],
    ['stop order-12 --message-id reminder-1', 'Take back a message that has not run'],
  ],
  async run({ args: [sessionId = ''], options, openStore, terminal }) {
    const opened = await openStore();
    const before = await statusOrThrow(opened, sessionId);
    const messageId = options['message-id'];
    const stopped =
      messageId === undefined
        ? await stopSession(opened, sessionId)
        : await opened.sessions.stop(sessionId, { messageId });
    if (!stopped) throw await nothingToStop(opened, sessionId, messageId);
    const name = shellWord(sessionId);
    const words =
      stopped === 'rounds'
        ? { done: `Stopped the rounds of ${name}.`, later: 'They begin again when somebody writes to it.' }
        : {
            done: `Told ${name} to stop${messageId === undefined ? '' : " that message's run"}.`,
            later: before.state === 'running' ? undefined : 'No agent is at work on it, and that run will not go on.',
          };
    return reportPost(
      { options: { ...options, 'no-wait': true }, terminal, openStore },
      { sessionId, from: before.length, fields: { messageId }, ...words },
    );
  },
});

async function nothingToStop(opened: OpenedStore, sessionId: string, messageId?: string): Promise<CommandError> {
  const row = await readRow(opened, sessionId);
  const lines = [
    `${shellWord(sessionId)} has no run to stop${messageId === undefined ? '' : ' for that message'}.`,
    ...(row?.queued ?? []).map((queued) => `A message is queued: --message-id=${shellWord(queued.messageId)}`),
    ...(row?.triggers ?? []).map((trigger) => `Its trigger stays as it is: ${describeTrigger(trigger)}`),
  ];
  return new CommandError(lines.join('\n'), EXIT.tooLate);
}
