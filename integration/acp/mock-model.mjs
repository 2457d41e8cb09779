// A loopback model that speaks OpenAI's chat API and Gemini's, as far as the two agents need.
import { once } from 'node:events';
import { createServer } from 'node:http';

const OPENAI = {
  read: ({ messages, tools }) => ({
    isAgent: Boolean(tools),
    said: messages.filter(({ role }) => role === 'user').map(({ content }) => JSON.stringify(content)),
    results: messages.filter(({ role }) => role === 'tool').map(({ content }) => JSON.stringify(content)),
  }),
  chunks({ text, calls = [] }, id) {
    const tool_calls = calls.map(([name, input], index) => ({
      index,
      id: `call_${id}_${index}`,
      type: 'function',
      function: { name, arguments: JSON.stringify(input) },
    }));
    const last = { index: 0, delta: {}, finish_reason: text ? 'stop' : 'tool_calls' };
    return [
      { choices: [{ index: 0, delta: text ? { content: text } : { tool_calls } }] },
      { choices: [last], usage: { prompt_tokens: 1000, completion_tokens: 20 } },
    ];
  },
};

const GEMINI = {
  read({ contents, tools }) {
    const parts = contents.filter(({ role }) => role === 'user').flatMap((content) => content.parts);
    return {
      isAgent: Boolean(tools?.[0]?.functionDeclarations?.length),
      said: parts.flatMap(({ text }) => text ?? []),
      results: parts.flatMap(({ functionResponse }) => (functionResponse ? JSON.stringify(functionResponse) : [])),
    };
  },
  chunks: ({ text, calls = [] }) => [
    {
      candidates: [
        {
          content: {
            role: 'model',
            parts: text ? [{ text }] : calls.map(([name, args]) => ({ functionCall: { name, args } })),
          },
          finishReason: 'STOP',
        },
      ],
      usageMetadata: { promptTokenCount: 1000, candidatesTokenCount: 20, totalTokenCount: 1020 },
    },
  ],
};

/** `script({ said, results })` gives `{ text }`, `{ calls: [[name, input]] }` or `{ status, error }`. */
export async function mockModel(t, script) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const api = request.url.includes('/chat/completions') ? OPENAI : GEMINI;
    const seen = api.read({ contents: [], ...JSON.parse(Buffer.concat(await request.toArray())) });
    if (seen.isAgent) requests.push(seen);
    const reply = seen.isAgent ? await script(seen) : { text: 'A title' };
    if (reply.status) {
      response.writeHead(reply.status, { 'content-type': 'application/json' });
      return response.end(JSON.stringify({ error: reply.error }));
    }
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const events = api.chunks(reply, requests.length).map((chunk) => JSON.stringify(chunk));
    response.end([...events, ...(api === OPENAI ? ['[DONE]'] : [])].map((data) => `data: ${data}\n\n`).join(''));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}
