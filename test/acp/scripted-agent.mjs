// An agent that speaks the protocol on stdio. Its argument is a folder with `script.mjs`, which plays each prompt.
// What it hears goes to `log.jsonl` there, across processes.
import { spawn } from 'node:child_process';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from '@agentclientprotocol/sdk';

const folder = process.argv[2];
const { default: script } = await import(pathToFileURL(join(folder, 'script.mjs')));
const file = join(folder, 'log.jsonl');
const log = (type, value) => appendFileSync(file, `${JSON.stringify({ type, value })}\n`);
const count = (type) => readFileSync(file, 'utf8').split(`{"type":"${type}"`).length - 1;
const OPTIONS = ['allow_always', 'allow_once', 'reject_always', 'reject_once'];
let onCancel = () => {};
let calls = 0;

function turnOf({ sessionId, prompt }, client) {
  const report = (update) => client.notify('session/update', { sessionId, update });
  const turn = {
    text: prompt[0].text,
    nth: count('prompt'),
    isCancelled: false,
    log,
    report,
    never: new Promise(() => {}),
    say: (text) => report({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } }),
    cost: (amount, currency = 'USD') =>
      report({ sessionUpdate: 'usage_update', used: 1, size: 9, cost: { amount, currency } }),
    error: (code, message, data) => new RequestError(code, message, data),
    write: writeFileSync,
    tick: (name = 'TASKS.md') => writeFileSync(name, readFileSync(name, 'utf8').replace('[ ]', '[x]')),
    /** Starts a process in a session of its own, as opencode does for each command. */
    startDaemon() {
      const child = spawn('sh', ['-c', 'env -i sleep 600 & echo $!'], {
        detached: true,
        stdio: ['ignore', 'pipe', 'ignore'],
      });
      return new Promise((resolve) => child.stdout.once('data', (pid) => resolve(log('daemon', Number(pid)))));
    },
    async until(type) {
      while (count(type) === 0) await sleep(10, undefined, { ref: false });
    },
    async ask(toolCall, kinds = OPTIONS) {
      const options = kinds.map((name) => ({ optionId: name, name, kind: name }));
      const { outcome } = await client.request('session/request_permission', { sessionId, toolCall, options });
      log('answer', `${toolCall.title}: ${outcome.optionId ?? outcome.outcome}`);
      return outcome.optionId === 'allow_once';
    },
    /** Announces a call, with its input or not, and gives the means to go on with it. */
    async begin(kind, command, { id: toolCallId = `call_${++calls}`, status = 'pending' } = {}) {
      const fields = { toolCallId, kind, title: command, rawInput: { command } };
      await report({ sessionUpdate: 'tool_call', ...fields, status });
      return {
        ask: (kinds) => turn.ask(fields, kinds),
        end: (text = 'ok', ending = 'completed') =>
          report({
            sessionUpdate: 'tool_call_update',
            toolCallId,
            status: ending,
            content: [{ type: 'content', content: { type: 'text', text } }],
          }),
      };
    },
    async run(kind, command, output, options) {
      await (await turn.begin(kind, command, options)).end(output);
    },
    async askAndRun(kind, command, options) {
      const call = await turn.begin(kind, command, options);
      const isAllowed = await call.ask();
      await call.end('ok', isAllowed ? 'completed' : 'failed');
      return isAllowed;
    },
  };
  turn.cancelled = new Promise((resolve) => {
    onCancel = () => resolve(Object.assign(turn, { isCancelled: true }));
  });
  return turn;
}

log('start', process.pid);
agent({ name: 'scripted' })
  .onRequest('initialize', () => ({ protocolVersion: PROTOCOL_VERSION, agentInfo: { name: 'scripted', version: '1' } }))
  .onRequest('session/new', () => ({ sessionId: 'one' }))
  .onNotification('session/cancel', () => onCancel())
  .onRequest('session/prompt', async ({ params, client }) => {
    log('prompt', params.prompt[0].text);
    const turn = turnOf(params, client);
    const stopReason = await script(turn);
    return { stopReason: typeof stopReason === 'string' ? stopReason : turn.isCancelled ? 'cancelled' : 'end_turn' };
  })
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
