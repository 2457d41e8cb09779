import type { Resolution } from '../../index.js';
import { defineCommand, usageError } from '../command.js';
import { ANSWER_HELP, answerCall, NO_WAIT } from '../posting.js';
import { atMostOne, orStandardInput, parseJson } from '../values.js';

export const command = defineCommand({
  args: ['SESSION', 'CALL_ID', '[TEXT]'],
  description:
    'Gives the result of a call that waits for one, such as a question, or of a call whose outcome is unknown.\n' +
    'It also ends a sleep early.\n' +
    'TEXT is always text, even if it looks like JSON. In place of any value, - reads standard input.',
  options: {
    output: { type: 'string', value: 'JSON', help: 'The result as JSON, in place of TEXT' },
    error: { type: 'string', value: 'TEXT', help: 'The call failed, or never took effect' },
    ...NO_WAIT,
  },
  ...ANSWER_HELP,
  examples: [
    ['resolve shed call_5f2a_0 Blue', 'Answer a question'],
    [`resolve order-12 call_5f2a_1 --output '{"refundId":"re_81"}'`, 'You checked, and it did happen'],
    ["resolve order-12 call_5f2a_1 --error 'The bank has no such payment'", 'You checked, and it did not'],
  ],
  async run(invocation) {
    const resolution = await readResolution(invocation.args[2], invocation.options.output, invocation.options.error);
    return answerCall(invocation, 'Resolved', ({ sessions }, sessionId, callId) =>
      sessions.resolve(sessionId, callId, resolution),
    );
  },
});

async function readResolution(text?: string, json?: string, error?: string): Promise<Resolution> {
  atMostOne({ TEXT: text, '--output': json, '--error': error });
  if (text !== undefined) return { output: await orStandardInput('TEXT', text) };
  if (json !== undefined) return { output: await parseJson('--output', json) };
  if (error !== undefined) return { error: await orStandardInput('--error', error) };
  throw usageError('Give the result as TEXT, as --output JSON or as --error TEXT');
}
