// Each family of providers: its real package, replies in its own format, and what its server refuses.
// The refusals are written against the bodies on the wire, and share nothing with the adapter's profiles.
import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createDeepSeek } from '@ai-sdk/deepseek';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createGroq } from '@ai-sdk/groq';
import { createMistral } from '@ai-sdk/mistral';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { createXai } from '@ai-sdk/xai';
import { createOpenRouter } from '@openrouter/ai-sdk-provider';
import { chat, claude, converse, gemini, responses, said, text } from '../../test/support/wire.js';

/** A reply is written from `{ n, thought, words, calls: [{ id, name }], search }`. `search` is Anthropic's alone. */
const write = {
  anthropic({ n, thought, words, calls, search }, { messages }) {
    const waiting = waitingSearches(messages.flatMap(({ content }) => content));
    const found = (id) => ({ type: 'web_search_tool_result', tool_use_id: id, content: [] });
    const id = `srvtoolu_${n}`;
    const content = [
      ...waiting.map(found),
      thought && { type: 'thinking', thinking: thought, signature: thought },
      words && text(words),
      search && { type: 'server_tool_use', id, name: 'web_search', input: { query: 'q' } },
      search === 'answered' && found(id),
      ...calls.map((call) => ({ type: 'tool_use', ...call, input: { n } })),
    ];
    return claude(content.filter(Boolean), calls[0] ? 'tool_use' : search === 'waiting' ? 'pause_turn' : 'end_turn');
  },
  converse: ({ n, thought, words, calls }) =>
    converse(
      [
        thought && { reasoningContent: { reasoningText: { text: thought, signature: thought } } },
        words && { text: words },
        ...calls.map(({ id, name }) => ({ toolUse: { toolUseId: id, name, input: { n } } })),
      ].filter(Boolean),
      calls[0] ? 'tool_use' : 'end_turn',
    ),
  responses: ({ n, thought, words, calls }) =>
    responses(
      [
        thought && { type: 'reasoning', id: `rs_${n}`, status: 'completed', summary: [], encrypted_content: thought },
        words && said(words, `msg_${n}`),
        ...calls.map(({ id, name }) => ({
          type: 'function_call',
          id: `fc_${id}`,
          call_id: id,
          name,
          arguments: `{"n":${n}}`,
        })),
      ].filter(Boolean),
    ),
  gemini: ({ n, thought, words, calls, draws }) =>
    gemini(
      [
        thought && { text: thought, thought: true },
        words && { text: words },
        draws && { inlineData: { mimeType: 'image/png', data: 'AA==' } },
        ...calls.map(({ name }, at) => ({
          functionCall: { name, args: { n } },
          thoughtSignature: at ? undefined : 'signed',
        })),
        !calls[0] && { text: '', thoughtSignature: 'signed' },
      ].filter(Boolean),
    ),
  chat:
    (thinking = (thought) => ({ reasoning_content: thought })) =>
    ({ n, thought, words = '', calls }) => {
      const tool_calls = calls.map(({ id, name }) => ({
        id,
        type: 'function',
        function: { name, arguments: `{"n":${n}}` },
      }));
      return chat(
        { content: words, tool_calls, ...(thought && thinking(thought, words)) },
        calls[0] ? 'tool_calls' : 'stop',
      );
    },
};

function waitingSearches(blocks) {
  const answered = blocks.map(({ tool_use_id }) => tool_use_id);
  return blocks.filter(({ type, id }) => type === 'server_tool_use' && !answered.includes(id)).map(({ id }) => id);
}

/** Each body as a list of `{ role, calls, results, texts, kinds }`, where a call is `{ id, name }`. */
const turn = (role, more) => ({ role, calls: [], results: [], texts: [], kinds: [], ...more });
const pick = (blocks, read) => blocks.flatMap((block) => read(block) ?? []);
const read = {
  anthropic: ({ messages }) =>
    messages.map(({ role, content }) =>
      turn(role, {
        calls: content.filter(({ type }) => type === 'tool_use'),
        results: pick(content, (block) => (block.type === 'tool_result' ? block.tool_use_id : undefined)),
        texts: pick(content, (block) => block.text),
        kinds: content.map(({ type }) => type),
      }),
    ),
  converse: ({ messages }) =>
    messages.map(({ role, content }) =>
      turn(role, {
        calls: pick(content, ({ toolUse }) => toolUse && { id: toolUse.toolUseId, name: toolUse.name }),
        results: pick(content, (block) => block.toolResult?.toolUseId),
        texts: pick(content, (block) => block.text),
        kinds: content.flatMap(Object.keys).filter((kind) => kind !== 'cachePoint'),
      }),
    ),
  responses: ({ input }) =>
    input.map((item) =>
      item.type === 'function_call_output'
        ? turn('tool', { results: [item.call_id], kinds: ['result'] })
        : turn(item.role ?? 'assistant', {
            calls: item.call_id ? [{ id: item.call_id, name: item.name }] : [],
            kinds: [item.type ?? 'message'],
          }),
    ),
  gemini: ({ contents }) =>
    contents.map(({ role, parts }) =>
      turn(role === 'model' ? 'assistant' : parts[0]?.functionResponse ? 'tool' : role, {
        calls: pick(parts, ({ functionCall: call }) => call && { id: call.id ?? call.name, name: call.name }),
        results: pick(parts, ({ functionResponse: result }) => result?.id ?? result?.name),
        kinds: parts.map((part) => Object.keys(part)[0]),
      }),
    ),
  chat: ({ messages }) =>
    messages.map(({ role, content, tool_calls = [], tool_call_id }) =>
      turn(role, {
        calls: tool_calls.map(({ id, function: { name } }) => ({ id, name })),
        results: tool_call_id ? [tool_call_id] : [],
        kinds: [...(content?.length > 0 ? ['content'] : []), ...tool_calls.map(() => 'call')],
      }),
    ),
};

const pairs = (turns) => turns.slice(1).map((next, at) => [turns[at], next]);
const has = (body, pattern) => pattern.test(JSON.stringify(body));

/** Each check is given the turns and the body, and says whether they pass. */
const COMMON = {
  'begins with the user': (turns) => turns[0].role === 'user',
  'has no empty message': (turns) => turns.every(({ kinds }) => kinds.length > 0),
  'answers each call, in order, before anything else': (turns) => {
    const due = [];
    for (const { role, calls, results } of turns) {
      if (results.some((id) => id !== due.shift()) || (role === 'user' && due.length > 0)) return false;
      due.push(...calls.map(({ id }) => id));
    }
    return due.length === 0;
  },
  'has plain tool names': (turns) => turns.every(({ calls }) => calls.every(({ name }) => /^[\w-]{1,64}$/.test(name))),
  'has no tuple of draft 7': (_, body) => !has(body, /"items":\[/),
  'shows nothing of the adapter’s own': (_, body) => !has(body, /loopwright/),
};
const idsLike = (pattern) => ({
  [`has distinct ids like ${pattern}`]: (turns) => {
    const ids = turns.flatMap(({ calls }) => calls.map(({ id }) => id));
    return ids.every((id) => pattern.test(id)) && new Set(ids).size === ids.length;
  },
});
const ALTERNATING = {
  'alternates roles': (turns) => pairs(turns).every(([one, next]) => one.role !== next.role || one.role === 'tool'),
};
const ENDS_ASKING = { 'does not end with a reply': (turns) => turns.at(-1).role !== 'assistant' };
const NO_BLANK = { 'has no blank text': (turns) => turns.every(({ texts }) => texts.every((one) => one.trim())) };
const NO_PDF = { 'has no PDF': (_, body) => !has(body, /JVBERi0x/) };
const MISTRAL = {
  ...idsLike(/^[a-zA-Z0-9]{9}$/),
  ...ALTERNATING,
  ...ENDS_ASKING,
  'has no user message after a result': (turns) =>
    pairs(turns).every(([one, next]) => one.role !== 'tool' || next.role !== 'user'),
};
const besideResults = (...allowed) => ({
  [`has only ${allowed} beside results`]: (turns) =>
    turns.every(({ results, kinds }) => !results[0] || kinds.every((kind) => allowed.includes(kind))),
});
const BEDROCK = {
  ...idsLike(/^[\w-]{1,64}$/),
  ...ALTERNATING,
  ...NO_BLANK,
  'lists tools if it has calls': (turns, body) => body.toolConfig || turns.every(({ calls }) => !calls[0]),
  'has text with each document': (turns) =>
    turns.every(({ kinds }) => !kinds.includes('document') || kinds.includes('text')),
};
const NOT_CACHED = { 'has no cache point': (_, body) => !has(body, /cachePoint/) };

const onChat = (create, checks, thinking) => ({ create, write: write.chat(thinking), read: read.chat, checks });
const onApi = (api, create, checks, more) => ({ create, write: write[api], read: read[api], checks, ...more });
const onBedrock = (id, checks) =>
  onApi('converse', (options) => createAmazonBedrock(options)(id), { ...BEDROCK, ...checks });
const local = (id) => (options) => createOpenAICompatible({ ...options, name: 'local' })(id);

export const FAMILIES = {
  Anthropic: onApi(
    'anthropic',
    (options) => createAnthropic(options)('claude-sonnet-4-5'),
    {
      ...idsLike(/^[\w-]+$/),
      ...NO_BLANK,
      'has the call of each search result': (_, { messages }) => {
        const blocks = messages.flatMap(({ content }) => content);
        const results = blocks.filter(({ type }) => type === 'web_search_tool_result');
        return results.every(({ tool_use_id }) => blocks.some(({ id }) => id === tool_use_id));
      },
      'has only results after a search that waits': (_, { messages }) => {
        const waiting = waitingSearches(messages.flatMap(({ content }) => content));
        const at = messages.findIndex(({ content }) => content.some(({ id }) => waiting.includes(id)));
        return (
          at < 0 || messages.slice(at + 1).every(({ content }) => content.every(({ type }) => type === 'tool_result'))
        );
      },
    },
    { providerTools: { web_search: createAnthropic({ apiKey: 'test-key' }).tools.webSearch_20250305() } },
  ),
  'OpenAI Responses': onApi('responses', (options) => createOpenAI(options)('gpt-5'), {
    ...idsLike(/^[\w-]{1,64}$/),
    'has something after each reasoning item': (turns) =>
      turns.every(({ kinds }, at) => kinds[0] !== 'reasoning' || turns[at + 1]?.role === 'assistant'),
  }),
  'OpenAI Responses, without reasoning': onApi('responses', (options) => createOpenAI(options)('gpt-4.1'), {}),
  'OpenAI Chat': onChat((options) => createOpenAI(options).chat('gpt-4o'), idsLike(/^.{1,40}$/)),
  Gemini: onApi('gemini', (options) => createGoogleGenerativeAI(options)('gemini-3-pro-preview'), {
    ...ALTERNATING,
    ...ENDS_ASKING,
    'has names that start with a letter': (_, body) => !has(body, /"name":"[\d-]/),
  }),
  'Gemini, by Chat Completions': onChat(local('gemini-3-pro-preview'), {
    'signs the first call of each reply': (_, { messages }) =>
      messages.every(({ tool_calls }) => !tool_calls || tool_calls[0].extra_content.google.thought_signature),
  }),
  'Claude on Bedrock': onBedrock(
    'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
    besideResults('toolResult', 'text', 'image'),
  ),
  'Nova on Bedrock': onBedrock('us.amazon.nova-pro-v1:0', {
    ...ENDS_ASKING,
    'has no cache point after the first message': (_, body) => !has(body.messages.slice(1), /cachePoint/),
  }),
  'Llama on Bedrock': onBedrock('us.meta.llama4-maverick-17b-instruct-v1:0', {
    ...besideResults('toolResult'),
    ...NOT_CACHED,
  }),
  Mistral: onChat(
    (options) => createMistral(options)('magistral-medium-latest'),
    MISTRAL,
    (thought, words) => ({
      content: [{ type: 'thinking', thinking: [text(thought)] }, text(words)],
    }),
  ),
  Groq: onChat(
    (options) => createGroq(options)('openai/gpt-oss-120b'),
    NO_PDF,
    (reasoning) => ({ reasoning }),
  ),
  xAI: onApi('responses', (options) => createXai(options).responses('grok-4'), NO_PDF),
  DeepSeek: {
    ...onChat((options) => createDeepSeek(options)('deepseek-reasoner'), {
      ...ALTERNATING,
      ...ENDS_ASKING,
      'has reasoning with the calls of this turn': (_, { messages }) =>
        messages
          .slice(messages.findLastIndex(({ role }) => role === 'user'))
          .every(({ tool_calls, reasoning_content }) => !tool_calls || reasoning_content !== undefined),
    }),
    readsAnyReasoning: true,
  },
  'Mistral on OpenRouter': onChat((options) => createOpenRouter(options)('mistralai/mistral-large'), MISTRAL),
  'OpenAI on OpenRouter': onChat(
    (options) => createOpenRouter(options)('openai/gpt-5'),
    idsLike(/^.{1,40}$/),
    (data) => ({
      reasoning_details: [{ type: 'reasoning.encrypted', data }],
    }),
  ),
  'a local server': onChat(local('gemma3'), { ...ALTERNATING, ...ENDS_ASKING }),
  'Mistral on a local server': onChat(local('Ministral-8B-Instruct'), MISTRAL),
};

/** The rules of a family that a request's body breaks. */
export function brokenRules({ read, checks }, body) {
  const turns = read(body);
  return Object.entries({ ...COMMON, ...checks }).flatMap(([rule, passes]) => (passes(turns, body) ? [] : [rule]));
}
