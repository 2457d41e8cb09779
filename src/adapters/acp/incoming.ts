// The SDK prints to the console what it cannot place, and drops a field that it cannot read. This comes before it.

import type { AnyMessage, SessionUpdate } from '@agentclientprotocol/sdk';
import { isObject } from '../../support/json.js';
import { CALL_KINDS } from './call-kinds.js';

/** The updates that `Reports` reads. A later agent may send others, which this SDK does not know. */
const USED_UPDATES: readonly SessionUpdate['sessionUpdate'][] = [
  ...(['tool_call', 'tool_call_update', 'agent_message_chunk', 'agent_thought_chunk'] as const),
  ...(['plan', 'usage_update'] as const),
];

export function screenMessages(): TransformStream<AnyMessage, AnyMessage> {
  return new TransformStream({
    transform(message, controller) {
      // The SDK numbers its requests.
      if (!('method' in message)) return void (typeof message.id === 'number' && controller.enqueue(message));
      const { update, toolCall = update } = Object(message.params);
      if (message.method === 'session/update' && !USED_UPDATES.includes(update?.sessionUpdate)) return;
      // Were it dropped, the call would keep its earlier kind, which may be one that is granted.
      if (isObject(toolCall) && !CALL_KINDS.some((kind) => kind === (toolCall.kind ?? kind))) toolCall.kind = 'other';
      controller.enqueue(message);
    },
  });
}
