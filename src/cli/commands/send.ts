import type { SessionStatus } from '../../index.js';
import { isBlank } from '../../support/text.js';
import { defineCommand, EXIT, usageError } from '../command.js';
import { formatTime } from '../format.js';
import { rowOf } from '../overview.js';
import { NO_WAIT, reportPost } from '../posting.js';
import { shellWord } from '../shell.js';
import { unknownSession } from '../summary.js';
import { visible } from '../terminal.js';
import { atMostOne, orStandardInput, parseDuration, parseTime } from '../values.js';

export const command = defineCommand({
  args: ['SESSION', 'TEXT...'],
  description:
    'Sends a message. It steers a live run, or else begins the next one. For TEXT, - reads standard input.\n' +
    'It denies the calls that wait for approval, unless it is --unattended or for later.',
  options: {
    new: { type: 'boolean', help: 'Begin the session if there is none' },
    at: { type: 'string', value: 'TIME', help: 'Not before this time, such as "2030-01-31 09:00"' },
    in: { type: 'string', value: 'DURATION', help: 'Not before this long from now, such as 8h' },
    unattended: { type: 'boolean', help: 'No person is writing, so it waits behind a pause' },
    'message-id': { type: 'string', value: 'ID', help: 'A second send with this id adds nothing' },
    ...NO_WAIT,
  },
  json: '{ sessionId, messageId, at, denied, takenUp }, where denied lists the ids of the calls that it denied',
  exitCodes: { [EXIT.ok]: 'The message is stored. An agent reads it when it serves the store or resumes the session' },
  examples: [
    ["send order-12 'Refund only the shipping'", 'Steer it, or give it more work'],
    ["send order-13 --new 'Refund order 13'", 'Begin a session'],
    ["send order-12 --in 2d 'Has the refund arrived?'", 'Remind it'],
  ],
  async run(invocation) {
    const { options, args, openStore } = invocation;
    const [sessionId = '', ...words] = args;
    atMostOne({ '--at': options.at, '--in': options.in });
    let at = options.at === undefined ? undefined : parseTime('--at', options.at);
    if (options.in !== undefined) at = Date.now() + parseDuration('--in', options.in);
    const text = await orStandardInput('TEXT', words.join(' '));
    if (isBlank(text)) throw usageError('TEXT is blank');

    const opened = await openStore();
    const before = await opened.sessions.status(sessionId);
    if (!before && !options.new) throw unknownSession(opened, sessionId, 'Add --new to begin it. ');
    const { unattended } = options;
    const { messageId } = await opened.sessions.send(sessionId, text, {
      at,
      unattended,
      messageId: options['message-id'],
    });
    const after = await opened.sessions.status(sessionId);
    const from = before?.length ?? 0;
    const isRepeat = after?.length === from;
    const asked = before && !isRepeat && !unattended && at === undefined ? rowOf(before).needs : [];
    const denied = asked.filter(({ kind }) => kind === 'approval');
    const denial = denied.length > 0 ? ` That denies ${denied.map(({ name }) => visible(name)).join(', ')}.` : '';
    return reportPost(invocation, {
      sessionId,
      from,
      done: `Sent to ${shellWord(sessionId)}.${denial}`,
      fields: { messageId, at, denied: denied.map(({ callId }) => callId) },
      later: isRepeat
        ? 'The session had this message already, so nothing was added.'
        : whyLater(before, at, unattended),
    });
  },
});

function whyLater(
  before: SessionStatus | undefined,
  at: number | undefined,
  unattended: boolean | undefined,
): string | undefined {
  if (at !== undefined && at > Date.now())
    return `It is due at ${formatTime(at)}, for an agent that serves this store then.`;
  const row = before && rowOf(before);
  if (row?.state !== 'paused') return undefined;
  const isHeld =
    row.reason === 'rate_limited' || row.reason === 'outage'
      ? (row.resumeAt ?? 0) > Date.now()
      : Boolean(before?.pending.length) && (unattended || at !== undefined);
  return isHeld ? `It waits until the session's pause (${row.reason}) is over.` : undefined;
}
