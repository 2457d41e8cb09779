import { type MockServer, sendJson, serve } from './mock-server.ts';

/** A text, a tool call, or an HTTP error. */
export type Reply = string | { readonly tool: string; readonly input: unknown } | { readonly status: number };

export interface Turn {
  /** The last user message. */
  readonly prompt: string;
  /** The model is being given a tool's result. */
  readonly afterTool: boolean;
}

export interface MockModel extends MockServer {
  readonly turns: Turn[];
  script: (turn: Turn) => Reply | Promise<Reply>;
}

interface ChatMessage {
  readonly role: string;
  readonly content: string | readonly { readonly text?: string }[] | null;
}

function textOf({ content }: ChatMessage): string {
  return typeof content === 'string' ? content : (content ?? []).map(({ text = '' }) => text).join('');
}

/** A streaming chat-completions server whose replies come from `script`. */
export async function startMockModel(): Promise<MockModel> {
  const server = await serve(async (path, body, response) => {
    if (!path.endsWith('/chat/completions')) return sendJson(response, 404, {});
    // OpenClaw adds user-role messages and a footer of its own, which are not the prompt.
    const messages = (JSON.parse(body).messages as ChatMessage[]).filter(
      (message) => !textOf(message).startsWith('<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>'),
    );
    const user = messages.findLast(({ role }) => role === 'user');
    const prompt = user ? textOf(user).replace(/\n\nRuntime: agent=.*$/s, '') : '';
    const turn = { prompt, afterTool: messages.at(-1)?.role === 'tool' };
    const id = `mock${model.turns.push(turn)}`;
    const reply = await model.script(turn);
    if (typeof reply === 'object' && 'status' in reply) {
      return sendJson(response, reply.status, { error: { message: `mock failure ${reply.status}` } });
    }
    const isText = typeof reply === 'string';
    const call = isText ? undefined : { name: reply.tool, arguments: JSON.stringify(reply.input) };
    const delta = isText ? { content: reply } : { tool_calls: [{ index: 0, id, type: 'function', function: call }] };
    const chunks = [
      { choices: [{ index: 0, delta: { role: 'assistant', ...delta } }] },
      {
        choices: [{ index: 0, delta: {}, finish_reason: isText ? 'stop' : 'tool_calls' }],
        usage: { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 },
      },
    ];
    const events = chunks.map((chunk) => JSON.stringify({ id, object: 'chat.completion.chunk', ...chunk }));
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end([...events, '[DONE]'].map((data) => `data: ${data}\n\n`).join(''));
  });
  const model: MockModel = { ...server, turns: [], script: () => 'DONE' };
  return model;
}
