import { isObject } from '../../support/json.js';
import { defineCommand, usageError } from '../command.js';
import { ANSWER_HELP, answerCall, NO_WAIT } from '../posting.js';
import { parseJson } from '../values.js';

export const command = defineCommand({
  args: ['SESSION', 'CALL_ID'],
  description: "Approves a call. `loopwright show SESSION` gives the call's id and its input. The first answer wins.",
  options: {
    input: {
      type: 'string',
      value: 'JSON',
      help: "Run it with this whole input in place of the model's. - reads standard input",
    },
    ...NO_WAIT,
  },
  ...ANSWER_HELP,
  examples: [
    ['approve order-12 call_5f2a_0', 'Let it run'],
    [`approve order-12 call_5f2a_0 --input '{"cents":4950}'`, 'Let it run, for half the sum'],
  ],
  async run(invocation) {
    const { input: given } = invocation.options;
    const input = given === undefined ? undefined : await parseJson('--input', given);
    if (input !== undefined && !isObject(input)) throw usageError('--input: expected a JSON object');
    return answerCall(invocation, 'Approved', ({ sessions }, sessionId, callId) =>
      sessions.decide(sessionId, callId, input ? { input } : true),
    );
  },
});
