import { Agent, MaxTurnsExceededError, MemorySession, RunContext, RunState, run } from '@openai/agents-core';
import { errorThreshold, maxIterations, maxTokens, stopCondition, stuck } from 'loopwright';
import { openAiAgentsGuard } from 'loopwright/openai-agents';
import { expect, test } from 'vitest';
import { searchTool } from './hosts.ts';
import { agentsModel } from './models/openai-agents.ts';
import { searching, stopIn } from './searching.ts';

const agentOf = (script, more?) =>
  new Agent({ name: 'a', model: agentsModel(script), tools: [searchTool.agents(async () => 'found', more)] });
const optionsFor = (conditions) => openAiAgentsGuard(conditions).runOptions(new RunContext());

test('maxTurns still holds', async () => {
  await expect(run(agentOf(searching()), 'Task', optionsFor(stuck()))).rejects.toThrow(MaxTurnsExceededError);
});

test('a stopped run gives a history that another can go on from', async () => {
  const agent = agentOf(searching(3));
  const { history } = await run(agent, 'Task', optionsFor(maxIterations(2))).catch((error) => error);
  const result = await run(agent, history);
  expect(result.history.filter(({ type }) => type === 'function_call_result')).toHaveLength(3);
});

test("the SDK stores each nudge in the session once, after the user's message", async () => {
  const session = new MemorySession();
  const hurry = stopCondition('hurry', () => ({ nudge: 'Hurry' }));
  const script = searching(2);
  await run(agentOf(script), 'Task', { ...optionsFor(hurry), session });
  expect(script.prompts.at(-1).said).toEqual(['Task', 'Hurry', 'Hurry', 'Hurry']);
  expect((await session.getItems()).filter(({ role }) => role === 'user').map(({ content }) => content)).toEqual([
    'Task',
    'Hurry',
    'Hurry',
    'Hurry',
  ]);
});

test('where the server keeps the conversation, inputs are still compared, and a nudge is sent once', async () => {
  const start = (script) => run(agentOf(script), 'Task', { ...optionsFor(stuck()), conversationId: 'c' });
  const withTask = (script) => (said) => script(['Task', ...said.filter((text) => text !== 'Task')]);
  expect((await start(withTask(searching(9)))).finalOutput).toBe('Done');
  const script = searching(9, () => 0);
  expect((await start(withTask(script)).catch(stopIn)).reason).toBe('stuck');
  expect(script.prompts.flatMap(({ said }) => said.slice(1))).toHaveLength(1);
});

test('the counts go on through a handoff', async () => {
  const script = searching();
  const second = agentOf(script);
  const first = new Agent({
    name: 'b',
    handoffs: [second],
    model: agentsModel(() => ({ text: 'Over', call: { id: 'h', name: 'transfer_to_a', input: {} } })),
  });
  expect((await run(first, 'Task', optionsFor(maxIterations(3))).catch(stopIn)).reason).toBe('max_iterations');
  expect(script.prompts).toHaveLength(2);
});

test('after approvals, the same options keep every count, and a stored state keeps the usage', async () => {
  const drive = async (answer, resume, options) => {
    const script = searching();
    const agent = agentOf(script, { needsApproval: true });
    let result = await run(agent, 'Task', options);
    try {
      for (;;) {
        result.state[answer](result.interruptions[0]);
        result = await resume(agent, result.state);
      }
    } catch (error) {
      return [stopIn(error).reason, script.prompts.length];
    }
  };
  const options = optionsFor(errorThreshold(3));
  expect(await drive('reject', (agent, state) => run(agent, state, options), options)).toEqual(['error_threshold', 3]);

  const guard = openAiAgentsGuard(maxTokens(3300));
  const fromText = async (agent, saved) => {
    const state = await RunState.fromString(agent, saved.toString());
    return run(agent, state, guard.runOptions(state));
  };
  expect(await drive('approve', fromText, guard.runOptions(new RunContext()))).toEqual(['max_tokens', 3]);
});

test("a context's earlier usage is not this run's, and anything but a RunContext is refused", async () => {
  const [guard, context] = [openAiAgentsGuard(maxTokens(2300)), new RunContext()];
  for (const task of ['Task 1', 'Task 2'])
    expect((await run(agentOf(searching(2)), task, guard.runOptions(context))).finalOutput).toBe('Done');
  expect(() => guard.runOptions({ userId: 1 })).toThrow('expected new RunContext()');
});

test('a run that is resumed after a failed model call counts no step for it, and keeps its nudge', async () => {
  const script = searching(3);
  let calls = 0;
  const agent = agentOf((said) => (++calls === 2 ? Promise.reject(new Error('Down')) : script(said)));
  const tip = stopCondition('tip', ({ iterations }) => iterations === 1 && { nudge: 'Tip' });
  const options = optionsFor([maxTokens(9000), maxIterations(4), tip]);
  const failed = await run(agent, 'Task', { ...options, stream: true });
  await expect(failed.completed).rejects.toThrow('Down');
  expect((await run(agent, failed.state, options)).finalOutput).toBe('Done');
  expect(script.prompts.at(-1).said).toEqual(['Task', 'Tip']);
});
