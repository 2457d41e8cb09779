// Whole responses in each provider's own format, served through a package's `fetch` option. No socket is opened.

/** Options for any AI SDK provider. `answer` gives a body or a `Response`, and `sent` collects the requests' bodies. */
export function wire(answer) {
  const sent = [];
  const fetch = async (_url, { body }) => {
    const index = sent.push(JSON.parse(body)) - 1;
    const reply = Array.isArray(answer) ? answer[index] : answer(sent[index], index);
    if (reply instanceof Error) throw reply;
    return reply instanceof Response ? reply : Response.json(reply);
  };
  return { sent, options: { apiKey: 'test-key', region: 'us-east-1', baseURL: 'http://127.0.0.1:9', fetch } };
}

export const text = (text, more) => ({ type: 'text', text, ...more });

export const claude = (content, stop_reason = 'end_turn', more = {}) => ({
  type: 'message',
  id: 'msg_1',
  content,
  stop_reason,
  usage: { input_tokens: 10, output_tokens: 5 },
  ...more,
});

export const responses = (output, usage = {}) => ({
  id: 'resp_1',
  object: 'response',
  status: 'completed',
  created_at: 1,
  model: 'm',
  output,
  usage: { input_tokens: 10, output_tokens: 5, ...usage },
});

export const said = (text, id = 'msg_1') => ({
  type: 'message',
  id,
  role: 'assistant',
  status: 'completed',
  content: [{ type: 'output_text', text, annotations: [] }],
});

export const chat = (message, finish_reason = 'stop', usage = {}) => ({
  id: 'chat_1',
  object: 'chat.completion',
  created: 1,
  model: 'm',
  choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason }],
  usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15, ...usage },
});

export const converse = (content, stopReason = 'end_turn', usage = {}) => ({
  output: { message: { role: 'assistant', content } },
  stopReason,
  usage: { inputTokens: 10, outputTokens: 5, totalTokens: 15, ...usage },
});

export const gemini = (parts, finishReason = 'STOP', more = {}) => ({
  candidates: [{ content: { role: 'model', parts }, finishReason, ...more }],
  usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 5 },
});
