// A CommonJS user of Jest. Its sandbox has an `Error` of its own, of which Node's errors are not instances.
const { once } = require('node:events');
const { mkdtempSync } = require('node:fs');
const { createServer } = require('node:http');
const { ExecutionLoop, tool } = require('loopwright');
const { FileCheckpointStore } = require('loopwright/node');
const { scriptedModel } = require('loopwright/testing');
const { Workspace } = require('loopwright/workspace');

test('an agent pauses, and another loop resumes it from files', async () => {
  const dir = mkdtempSync('loops-');
  const tools = { read: tool({ needsApproval: true, execute: () => JSON.parse('{"rows":[1]}') }) };
  const loopWith = (script) =>
    new ExecutionLoop({ model: scriptedModel(script), tools, store: new FileCheckpointStore(dir) });
  await loopWith([{ call: 'read', id: 'c' }]).run('Read.', { sessionId: 's' });
  const { output, messages } = await loopWith(() => 'Done').resume('s', { approvals: { c: true } });
  expect([output, messages[2].output]).toEqual(['Done', { rows: [1] }]);
});

test("an error of Node's own keeps its cause", async () => {
  const server = createServer((request) => request.socket.destroy());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const tools = { get: tool({ execute: () => fetch(`http://127.0.0.1:${server.address().port}`) }) };
  const { messages } = await new ExecutionLoop({ model: scriptedModel([{ call: 'get' }, 'Done']), tools }).run('Get.');
  server.close();
  expect(messages[2]).toMatchObject({ status: 'unknown', output: expect.stringContaining('fetch failed: ') });
});

test('a workspace is set up', async () => {
  const message = await new Workspace(mkdtempSync('project-')).message({ agentId: 'a', sessionId: 's', round: 1 });
  expect(message).toContain('first round');
});
