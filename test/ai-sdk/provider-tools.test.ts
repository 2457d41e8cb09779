import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import {
  ExecutionLoop,
  fallback,
  MemoryCheckpointStore,
  maxIterations,
  RetryPolicy,
  tool,
  windowCompaction,
} from 'loopwright';
import { aiSdkModel, sourcesOf } from 'loopwright/ai-sdk';
import { describe, expect, test } from 'vitest';
import { dyingBefore } from '../loop/support.js';
import { sse } from '../support/mock-provider.js';
import { claude, responses, said, text, wire } from '../support/wire.js';

const tools = { look: tool({ execute: () => 'sunny' }) };
const retry = { model: new RetryPolicy({ minDelayMs: 0 }) };
const session = { sessionId: 's' };

describe('Anthropic', () => {
  function setUp(replies, options) {
    const { sent, options: connection } = wire(replies);
    const anthropic = createAnthropic(connection);
    const providerTools = {
      web_search: anthropic.tools.webSearch_20250305(),
      code_execution: anthropic.tools.codeExecution_20250825(),
    };
    const model = aiSdkModel(anthropic('claude-sonnet-4-5'), { stream: false, providerTools });
    return { sent, model, loop: new ExecutionLoop({ model, tools, ...options }) };
  }
  const blocks = (body) => body.messages.flatMap(({ content }) => content.map(({ type }) => type));
  const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'Oslo' } };
  const page = {
    type: 'web_search_result',
    url: 'https://example.com/',
    title: 'A',
    encrypted_content: 'x',
    page_age: null,
  };
  const found = { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [page] };
  const look = (id, more) => ({ type: 'tool_use', id, name: 'look', input: { id }, ...more });
  const done = claude([text('Done')]);

  const cited = text('It is sunny', {
    citations: [
      { type: 'web_search_result_location', url: page.url, title: 'A', cited_text: 'Sun', encrypted_index: 'i' },
    ],
  });
  const cites = (body) => JSON.stringify(body).includes('encrypted_index');

  test('a citation goes back until a compaction cuts the search that it cites', async () => {
    const calling = (...content) => claude(content, 'tool_use');
    const { loop, sent } = setUp(
      [calling(search, found, look('a')), calling(cited, look('b')), calling(look('c')), done],
      {
        compaction: windowCompaction({ keepIterations: 2, afterIterations: 2 }),
      },
    );
    await loop.run('Go');
    expect(sent.map(cites)).toEqual([false, false, true, false]);
    expect(blocks(sent[3])).not.toContain('web_search_tool_result');
    expect(JSON.stringify(sent[3])).toContain('It is sunny');
  });

  test('an agent that is not sent a search is not sent its citations', async () => {
    const transfer = look('a', { name: 'transfer_to_next' });
    const { sent, options } = wire([claude([search, found, cited, transfer], 'tool_use'), done]);
    const anthropic = createAnthropic(options);
    const modelWith = (providerTools) =>
      aiSdkModel(anthropic('claude-sonnet-4-5'), { stream: false, providerTools, onWarning() {} });
    const handoffs = { next: new ExecutionLoop({ model: modelWith({}) }) };
    await new ExecutionLoop({ model: modelWith({ search: anthropic.tools.webSearch_20250305() }), handoffs }).run('Go');
    expect(blocks(sent[1])).toEqual(['text', 'text', 'tool_use', 'tool_result']);
    expect(cites(sent[1])).toBe(false);
  });

  test('a search that a stop left without its result is not sent again', async () => {
    const { loop, sent } = setUp([claude([text('Searching'), search], 'pause_turn'), done], {
      stopWhen: [maxIterations(1)],
    });
    await loop.run('Go', session);
    await loop.run('Go on', session);
    expect(blocks(sent[1])).toEqual(['text', 'text', 'text']);
  });

  test('a search that is answered in the next reply stays, and its result goes if a compaction cuts the call', async () => {
    const { loop, model, sent } = setUp([
      claude([search, look('a')], 'tool_use'),
      claude([found, text('Found')]),
      done,
      done,
    ]);
    const { messages } = await loop.run('Go', session);
    await loop.run('Thanks', session);
    expect(blocks(sent[1])).toContain('server_tool_use');
    expect(blocks(sent[2])).toEqual(expect.arrayContaining(['server_tool_use', 'web_search_tool_result']));

    const kept = [messages[0], messages.at(-1), messages[0]];
    await model({ messages: kept, tools: [], toolChoice: 'auto', compactedCount: 2 }, {});
    expect(blocks(sent[3])).toEqual(['text', 'text', 'text']);
  });

  const code = { type: 'server_tool_use', id: 'srvtoolu_2', name: 'code_execution', input: { code: 'look()' } };
  const caller = { type: 'code_execution_20250825', tool_id: 'srvtoolu_2' };
  const container = (expires_at) => ({ container: { id: 'container_1', expires_at } });

  test('code that calls the loop’s tools keeps its container and its call, until the user speaks', async () => {
    const replies = [
      claude([code, look('a', { caller })], 'tool_use', container('2099-01-01T00:00:00Z')),
      claude([look('b', { caller })], 'tool_use'),
      claude([look('c', { caller })], 'tool_use'),
      done,
    ];
    const { loop, sent } = setUp(replies, { stopWhen: [maxIterations(3)] });
    await loop.run('Go', session);
    await loop.run('Never mind', session);
    expect(sent.map((body) => body.container)).toEqual([undefined, ...Array(3).fill('container_1')]);
    expect(sent.map((body) => JSON.stringify(body).split('srvtoolu_2').length - 1)).toEqual([0, 2, 3, 0]);
  });

  test('a container that has expired is not named', async () => {
    const { loop, sent } = setUp([claude([look('a')], 'tool_use', container('2020-01-01T00:00:00Z')), done]);
    await loop.run('Go');
    expect(sent[1]).not.toHaveProperty('container');
  });

  test('a reply’s sources are in its message', async () => {
    const { messages } = await setUp([claude([search, found, text('Found')])]).loop.run('Go');
    expect(sourcesOf(messages[1].content)).toMatchObject([{ url: 'https://example.com/', title: 'A' }]);
  });
});

function onOpenAi(replies, providerTools, settings) {
  const { sent, options } = wire(replies);
  const openai = createOpenAI(options);
  const all = { stream: false, providerTools: providerTools(openai.tools), onWarning() {}, ...settings };
  return { sent, model: aiSdkModel(openai('gpt-5.1'), all) };
}

describe('a tool that OpenAI defines and the loop runs', () => {
  const ids = { id: 'item_1', call_id: 'call_0', status: 'completed' };
  const items = {
    apply_patch: { type: 'apply_patch_call', ...ids, operation: { type: 'delete_file', path: 'a.txt' } },
    shell: { type: 'shell_call', ...ids, action: { commands: ['ls'] } },
  };
  const defined = (openAiTools) => ({ apply_patch: openAiTools.applyPatch({}), shell: openAiTools.shell({}) });
  const outcomes = {
    fails: () => Promise.reject(new Error('Plain words')),
    'returns text': () => 'Plain words',
    'returns another shape': () => ({ note: 'Plain words' }),
  };

  test.for(Object.keys(items).flatMap((name) => Object.keys(outcomes).map((how) => [name, how])))(
    '%s gets an output of its own kind when it %s',
    async ([name, how]) => {
      const { model, sent } = onOpenAi([responses([items[name]]), responses([said('Done')])], defined);
      await new ExecutionLoop({ model, tools: { [name]: tool({ execute: outcomes[how] }) } }).run('Go');
      const [, call, output] = sent[1].input;
      expect(output).toMatchObject({ type: `${name}_call_output`, call_id: call.call_id });
      expect(JSON.stringify(output)).toContain('Plain words');
      expect(/"failed"|"exit_code":1/.test(JSON.stringify(output))).toBe(how === 'fails');
    },
  );

  test('another model’s call of that name goes as an ordinary call', async () => {
    const { model, sent } = onOpenAi([responses([said('Done')])], defined);
    const messages = [
      { role: 'user', content: [text('Go')] },
      { role: 'assistant', content: [{ type: 'tool-call', id: 'a', name: 'shell', input: { line: 'ls' } }] },
      { role: 'tool', callId: 'a', name: 'shell', status: 'ok', output: { files: [] } },
    ];
    await model({ messages, tools: [], toolChoice: 'auto' }, {});
    expect(sent[0].input.slice(1).map(({ type }) => type)).toEqual(['function_call', 'function_call_output']);
  });
});

describe('a hosted tool’s request for approval', () => {
  const hosted = (openAiTools) => ({
    mcp: openAiTools.mcp({ serverLabel: 'shop', serverUrl: 'https://example.com/mcp', requireApproval: 'always' }),
  });
  const about = { server_label: 'shop', name: 'refund', arguments: '{"order":7}' };
  const asks = responses([{ type: 'mcp_approval_request', id: 'mcpr_1', ...about }]);
  const ran = {
    type: 'mcp_call',
    id: 'mcp_1',
    status: 'completed',
    approval_request_id: 'mcpr_1',
    output: 'ok',
    ...about,
  };
  const done = responses([said('Done')]);
  const verdicts = (body) =>
    body.input.filter(({ type }) => type === 'mcp_approval_response').map(({ approve }) => approve);

  async function decide(decision, replies) {
    const { model, sent } = onOpenAi([asks, ...replies], hosted);
    const store = new MemoryCheckpointStore();
    const paused = await new ExecutionLoop({ model, store }).run('Refund it', session);
    expect(paused).toMatchObject({ status: 'paused', pending: [{ name: 'mcp.refund', input: { order: 7 } }] });
    const loop = new ExecutionLoop({ model, store, retry });
    const result = await loop.resume('s', { approvals: { [paused.pending[0].callId]: decision } });
    return { loop, result, sent };
  }

  test('pauses the run, and a person’s yes goes to the provider with the stored request', async () => {
    const { loop, result, sent } = await decide(true, [responses([ran, said('Refunded')]), done]);
    expect(result).toMatchObject({ status: 'completed', output: 'Refunded' });
    expect(sent[1]).toMatchObject({
      store: true,
      input: [
        { role: 'user' },
        { type: 'item_reference', id: 'mcpr_1' },
        { approval_request_id: 'mcpr_1', approve: true },
      ],
    });
    await loop.run('Thanks', session);
    expect(sent[2].input.slice(1, 4)).toMatchObject([{ id: 'mcpr_1' }, { approve: true }, { id: 'mcp_1' }]);
  });

  test('a no goes with its reason', async () => {
    const { sent } = await decide({ deny: 'Too late' }, [done]);
    expect(verdicts(sent[1])).toEqual([false]);
    expect(JSON.stringify(sent[1].input)).toContain('Too late');
  });

  test('a yes to other arguments is a no, since the provider would run the original ones', async () => {
    const { sent } = await decide({ input: { order: 8 } }, [done]);
    expect(verdicts(sent[1])).toEqual([false]);
  });

  test('a yes is sent again after a refused request, and never after one that may have been carried out', async () => {
    const limited = Response.json({ error: { message: 'Slow down' } }, { status: 429 });
    const reset = Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET' });
    const { loop, sent } = await decide(true, [limited, reset, done, done]);
    await loop.run('Thanks', session);
    expect(sent.map(verdicts)).toEqual([[], [true], [true], [], []]);
    expect(JSON.stringify(sent[3].input)).toContain('may already have happened');
  });

  test('a yes is not sent again by the process that resumes a run which died in that request', async () => {
    const store = new MemoryCheckpointStore();
    const first = onOpenAi([asks, done], hosted);
    const { pending } = await new ExecutionLoop({ model: first.model, store }).run('Refund it', session);
    const dying = new ExecutionLoop({ model: first.model, store: dyingBefore(({ type }) => type === 'reply', store) });
    await dying.resume('s', { approvals: { [pending[0].callId]: true } });
    const second = onOpenAi([done], hosted);
    expect((await new ExecutionLoop({ model: second.model, store }).resume('s')).status).toBe('completed');
    expect([...first.sent, ...second.sent].map(verdicts)).toEqual([[], [true], []]);
  });

  test('a yes that may have been carried out is not given to a backup', async () => {
    const reset = Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET' });
    const limited = () => Response.json({ error: { message: 'Slow down' } }, { status: 429 });
    const chain = [[asks, limited()], [reset], [done]].map((replies) => onOpenAi(replies, hosted));
    const loop = new ExecutionLoop({ model: fallback(fallback(chain[0].model, chain[1].model), chain[2].model) });
    const { pending } = await loop.run('Refund it', session);
    expect((await loop.resume('s', { approvals: { [pending[0].callId]: true } })).status).toBe('completed');
    expect(chain.map(({ sent }) => sent.map(verdicts))).toEqual([[[], [true]], [[true]], [[]]]);
  });

  test('a yes on which the primary stalled is not given to the backup', async () => {
    const [primary, backup] = [onOpenAi([asks, done], hosted), onOpenAi([done], hosted)];
    const stalling = async (request, call) => {
      const reply = await primary.model(request, call);
      if (primary.sent.length === 1) return reply;
      call.onDelta({ type: 'text', text: '' });
      return new Promise(() => {});
    };
    const loop = new ExecutionLoop({ model: fallback(stalling, backup.model), retry, idleTimeoutMs: 40 });
    const { pending } = await loop.run('Refund it', session);
    expect((await loop.resume('s', { approvals: { [pending[0].callId]: true } })).status).toBe('completed');
    expect([...primary.sent, ...backup.sent].map(verdicts)).toEqual([[], [true], []]);
  });

  test.for([
    ['ends early', []],
    [
      'carries an error',
      [
        {
          type: 'error',
          sequence_number: 2,
          error: { type: 'tokens', code: 'rate_limit_exceeded', message: 'Slow down' },
        },
      ],
    ],
  ])('a yes whose stream %s is not sent again by another process', async ([, ending]) => {
    const store = new MemoryCheckpointStore();
    const loopOn = ({ model }) =>
      new ExecutionLoop({ model, store, retry: { model: new RetryPolicy({ maxRetries: 0 }) } });
    const { pending } = await loopOn(onOpenAi([asks], hosted)).run('Refund it', session);
    const events = [{ type: 'response.output_item.added', output_index: 0, item: said('') }, ...ending];
    const broken = onOpenAi([new Response(sse(events))], hosted, { stream: true });
    const failed = await loopOn(broken).resume('s', { approvals: { [pending[0].callId]: true } });
    expect(failed.reason).toBe('model_error');
    const later = onOpenAi([done], hosted);
    expect((await loopOn(later).resume('s', { retryFailed: true })).status).toBe('completed');
    expect([...broken.sent, ...later.sent].map(verdicts)).toEqual([[true], []]);
  });

  const thought = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'x' };
  const transfer = { type: 'function_call', id: 'fc_1', call_id: 'a', name: 'transfer_to_next', arguments: '{}' };

  test('an agent that stores items is sent no reference to one that was not stored', async () => {
    const { model } = onOpenAi([responses([thought, said('One moment'), transfer])], () => ({}));
    const next = onOpenAi([done], hosted);
    await new ExecutionLoop({ model, handoffs: { next: new ExecutionLoop({ model: next.model }) } }).run('Refund it');
    expect(next.sent[0].input.map(({ type, role }) => role ?? type)).toEqual([
      'user',
      'assistant',
      'function_call',
      'function_call_output',
    ]);
  });

  test('an agent that stores no items is sent no answer without its request', async () => {
    const { model } = onOpenAi([asks, responses([ran, transfer])], hosted);
    const next = onOpenAi([done], () => ({}));
    const loop = new ExecutionLoop({ model, handoffs: { next: new ExecutionLoop({ model: next.model }) } });
    const { pending } = await loop.run('Refund it', session);
    expect((await loop.resume('s', { approvals: { [pending[0].callId]: true } })).status).toBe('completed');
    expect(next.sent.map(verdicts)).toEqual([[]]);
  });

  test('cannot work without stored items, which is said at once', () => {
    expect(() => onOpenAi([], hosted, { providerOptions: { openai: { store: false } } })).toThrow('store: true');
  });
});
