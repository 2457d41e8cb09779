import * as seven from 'ai';
import * as six from 'ai6';
import { ExecutionLoop, MemoryCheckpointStore } from 'loopwright';
import { createChatHandler } from 'loopwright/ai-sdk';
import { scriptedModel } from 'loopwright/testing';
import { expect, onTestFinished } from 'vitest';

export const MAJORS = [
  { major: 7, ai: seven },
  { major: 6, ai: six },
];

const API = 'http://localhost/api/chat';

/** A promise that the test settles. */
export function gate() {
  let open = null;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** Each part in a few words. */
export function outline(messages) {
  return messages.flatMap(({ role, parts }) =>
    parts.flatMap((part) => {
      if (part.type === 'step-start') return [];
      if (part.type === 'text') return role === 'user' ? `> ${part.text}` : part.text;
      if (!part.toolCallId) return `${part.type} ${part.text ?? part.url ?? part.title}`;
      const detail = part.errorText ?? JSON.stringify(part.output);
      return [part.type.slice(5), JSON.stringify(part.input), part.state, detail].filter(Boolean).join(' ');
    }),
  );
}

/** A loop behind the handler, and tabs on it. A tab is the SDK's own `AbstractChat`, which `useChat` wraps. */
export function site(ai, script, { handler: handlerOptions, serve = true, ...loopOptions } = {}) {
  const model = scriptedModel(script);
  const options = { model, store: new MemoryCheckpointStore(), ...loopOptions };
  const loop = new ExecutionLoop(options);
  const errors = [];
  const settings = {
    authorize: () => true,
    ...(ai === six && { streamText: false }),
    onError: (error) => errors.push(error),
  };
  const handle = createChatHandler(loop, { ...settings, ...handlerOptions });
  const startRunner = () => {
    const runner = loop.serve({ onError() {} });
    onTestFinished(async () => {
      await loop.sessions.stop('chat').catch(() => {});
      await runner.close();
    });
  };
  if (serve) startRunner();

  /** Everything that any tab has been sent. */
  const wire = { text: '', posts: 0 };
  const fetch = async (url, init) => {
    if (init?.method === 'POST') wire.posts++;
    const response = await handle(new Request(url, init));
    const decoder = new TextDecoder();
    const tap = new TransformStream({
      transform(bytes, controller) {
        wire.text += decoder.decode(bytes, { stream: true });
        controller.enqueue(bytes);
      },
    });
    return new Response(response.body?.pipeThrough(tap, { signal: init?.signal }), response);
  };
  const post = (body, path = '', type = 'application/json') =>
    fetch(API + path, { method: 'POST', headers: { 'content-type': type }, body: JSON.stringify(body) });
  const history = async () => (await fetch(`${API}/chat/messages`)).json();

  async function tab(init) {
    const state = {
      status: 'ready',
      messages: await history(),
      pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
      replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
      snapshot: (value) => structuredClone(value),
    };
    const chat = new ai.AbstractChat({
      id: 'chat',
      state,
      transport: new ai.DefaultChatTransport({ api: API, fetch }),
      sendAutomaticallyWhen: (chat) =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
        ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
      ...init,
    });
    onTestFinished(() => chat.stop());
    const lines = () => outline(chat.messages);
    return Object.assign(chat, {
      lines,
      shows: (expected) => expect.poll(lines).toEqual(expected),
      rests: (status) =>
        expect
          .poll(() => [chat.error?.message ?? chat.status, chat.lastMessage?.metadata?.status])
          .toEqual(['ready', status]),
      decide(approved, reason) {
        const { approval } = chat.lastMessage.parts.find(({ state }) => state === 'approval-requested');
        return chat.addToolApprovalResponse({ id: approval.id, approved, reason });
      },
    });
  }

  /** The tab, the server's history and a tab that has reloaded must all show this. */
  async function agree(chat, expected) {
    expect(chat.lines()).toEqual(expected);
    const messages = await history();
    expect(outline(await ai.validateUIMessages({ messages }))).toEqual(expected);
    expect(chat.messages.map(({ id }) => id).slice(-1)).toEqual(messages.map(({ id }) => id).slice(-1));
    const reloaded = await tab();
    await reloaded.resumeStream();
    expect(reloaded.lines()).toEqual(expected);
  }

  return { loop, options, model, errors, wire, fetch, post, history, tab, agree, startRunner, API };
}
