import type { Api, Wire } from './recording.js';

/** What a request says, apart from how a client chose to spell it. */
export type Item =
  | { kind: 'user' | 'assistant'; text: string; phase?: string }
  | { kind: 'call'; id?: string; name: string; input: unknown }
  | { kind: 'result'; id?: string; output: unknown }
  | { kind: 'other'; block: unknown };

/** The conversation in a request body, without its system prompt. */
export function itemsOf(api: Api, body: Wire): Item[] {
  const items: Item[] = (body.messages ?? body.input ?? body.contents).flatMap(READERS[api]);
  // One recorded client padded its replies with a space, and one recorder straightened the quotes in requests.
  return items.flatMap((item): Item[] => {
    if (!('text' in item)) return [item];
    return item.text.trim() ? [{ ...item, text: item.text.replace(/[‘’]/g, "'").replace(/[“”]/g, '"') }] : [];
  });
}

const READERS: Record<Api, (message: Wire) => Item[]> = {
  anthropic: ({ role, content }) =>
    blocks(content).map(({ cache_control, caller, ...block }): Item => {
      if (block.type === 'text') return { kind: role, text: block.text };
      if (block.type === 'tool_use') return { kind: 'call', id: block.id, name: block.name, input: block.input };
      if (block.type === 'tool_result') return { kind: 'result', id: block.tool_use_id, output: text(block.content) };
      // Thinking, redacted thinking and the server's own tools must match field for field.
      return { kind: 'other', block };
    }),

  chat: ({ role, content, tool_call_id, tool_calls = [] }) => {
    if (role === 'system' || role === 'developer') return [];
    if (role === 'tool') return [{ kind: 'result', id: tool_call_id, output: text(content) }];
    return [{ kind: role, text: text(content) }, ...tool_calls.map((call: Wire) => toCall(call.id, call.function))];
  },

  responses: (item) => {
    const { type, role, id, call_id, phase } = item;
    if (role === 'system' || role === 'developer') return [];
    if (role) return [{ kind: role, text: text(item.content), phase }];
    if (type === 'function_call') return [toCall(call_id, item)];
    if (type === 'function_call_output') return [{ kind: 'result', id: call_id, output: text(item.output) }];
    if (type === 'tool_search_call') return [{ kind: 'call', id: call_id, name: 'tool_search', input: item.arguments }];
    if (type === 'tool_search_output') return [{ kind: 'result', id: call_id, output: { tools: item.tools } }];
    return [{ kind: 'other', block: { type, id, summary: item.summary, encrypted: item.encrypted_content } }];
  },

  gemini: ({ role, parts }) =>
    parts.map(({ text, functionCall: call, functionResponse: result }: Wire): Item => {
      if (call) return { kind: 'call', name: call.name, input: call.args };
      if (result) return { kind: 'result', output: result.response.return_value ?? result.response.content };
      return { kind: role === 'model' ? 'assistant' : 'user', text };
    }),
};

function toCall(id: string, call: Wire): Item {
  return { kind: 'call', id, name: call.name, input: JSON.parse(call.arguments) };
}

function blocks(content: Wire): Wire[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);
}

function text(content: Wire): string {
  return blocks(content)
    .map((block) => block.text)
    .join('');
}

/**
 * Ids that a client made up, because the provider gave none, are compared by the order in which they appear. An early
 * client of the Responses API sent a call's item id, which stands for the `call_id` beside it in `responses`.
 */
export function withComparableIds(items: Item[], responses: string): Item[] {
  const pairs = responses.matchAll(/"id":"(fc_\w+)","call_id":"(\w+)"/g);
  const callIds = new Map(Array.from(pairs, ([, itemId, callId]) => [itemId, callId]));
  const madeUp: string[] = [];
  return items.map((item) => {
    if (!('id' in item) || !item.id) return item;
    if (responses.includes(`"${item.id}"`)) return { ...item, id: callIds.get(item.id) ?? item.id };
    if (!madeUp.includes(item.id)) madeUp.push(item.id);
    return { ...item, id: `made up ${madeUp.indexOf(item.id)}` };
  });
}
