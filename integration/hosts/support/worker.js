// A Cloudflare Worker that keeps its loop at module scope, so that all requests share it.
import { ExecutionLoop, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';

const asked = new Set();
const working = new Set();
const released = new Set();

async function work(_input, { context: name }) {
  working.add(name);
  while (!released.has(name)) await new Promise((resolve) => setTimeout(resolve, 10));
  return name;
}

const loop = new ExecutionLoop({
  model: scriptedModel(({ messages }) => (messages.at(-1).role === 'tool' ? messages.at(-1).output : { call: 'work' })),
  tools: { work: tool({ execute: work }) },
});

export default {
  async fetch(request) {
    const [, action, name] = new URL(request.url).pathname.split('/');
    if (action === 'state') return Response.json({ asked: [...asked], working: [...working] });
    if (action === 'release') return Response.json(released.add(name).size);
    asked.add(name);
    const result = loop.run(name, { sessionId: 'shared', context: name });
    // The runtime cancels all that a request has left running once it has answered.
    if (action === 'abandon') return new Promise((resolve) => setTimeout(resolve, 100, Response.json('abandoned')));
    return Response.json((await result).output);
  },
};
