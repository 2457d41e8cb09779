import { defineCommand } from '../command.js';
import { ANSWER_HELP, answerCall, NO_WAIT } from '../posting.js';

export const command = defineCommand({
  args: ['SESSION', 'CALL_ID'],
  description: 'Denies a call. The run goes on without it, and the model is told. The first answer wins.',
  options: { reason: { type: 'string', value: 'TEXT', help: 'Why, for the model to read' }, ...NO_WAIT },
  ...ANSWER_HELP,
  examples: [["deny order-12 call_5f2a_0 --reason 'Offer a voucher instead'", 'Refuse, and say what to do']],
  run(invocation) {
    const { reason } = invocation.options;
    return answerCall(invocation, 'Denied', ({ sessions }, sessionId, callId) =>
      sessions.decide(sessionId, callId, reason ? { deny: reason } : false),
    );
  },
});
