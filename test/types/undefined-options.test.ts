import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  AutonomousTrigger,
  consoleReporter,
  driveLoop,
  ExecutionLoop,
  fallback,
  maxIterations,
  RetryPolicy,
  stopCondition,
  stuck,
  summaryCompaction,
  tool,
  windowCompaction,
} from 'loopwright';
import { aiSdkModel } from 'loopwright/ai-sdk';
import { mcpTools } from 'loopwright/mcp';
import { FileCheckpointStore, loadLoopConfig, triggerLog } from 'loopwright/node';
import { otelListener } from 'loopwright/otel';
import { crashTest, dryRun, scriptedModel, storeContract } from 'loopwright/testing';
import { verifyCommand, Workspace } from 'loopwright/workspace';
import { expect, test } from 'vitest';
import { agent, endless, httpError, quick, spyTool } from '../loop/support.js';
import { tempDir } from '../support/temp-dir.js';

const S = { agentId: 'main', sessionId: 's' };
const gist = ({ sessionId: _, ...result }) => result;
const work = () => ({ work: spyTool(({ n }) => n) });
const run = async (script, options) => gist(await agent(script, { tools: work(), ...options }).loop.run('Go'));
const once = [{ call: 'work', input: { task: 'Go' } }, 'Done'];
const usage = { inputTokens: 9, cachedInputTokens: 3 };

/** Each puts some options to work, and gives what came of it. */
const USES = {
  ExecutionLoop: async (options) =>
    gist(await new ExecutionLoop({ ...options, model: scriptedModel(endless()) }).run('Go')),
  retry: (retry) => run(once, { retry }),
  wrapUp: (wrapUp) => run(endless(), { wrapUp }),
  prices: (options) => run([{ text: 'Done', usage }], { prices: { ...options, input: 1, output: 2 } }),
  run: async (options) => gist(await agent(['Done']).loop.run('Go', options)),
  async resume(options) {
    const { loop } = agent([httpError(400)]);
    await loop.run('Go', { sessionId: 's' });
    return loop.resume('s', options);
  },
  async fork(options) {
    const { loop } = agent(['Done']);
    await loop.run('Go', { sessionId: 's' });
    return (await loop.sessions.read(await loop.sessions.fork('s', options))).messages;
  },
  tool: (options) => run(once, { tools: { work: tool({ ...options, execute: () => JSON.parse('') }) } }),
  asTool: (options) => run(once, { tools: { work: agent(['Inner']).loop.asTool(options) } }),
  RetryPolicy: (options) => new RetryPolicy(options).execute(({ attempt }) => (attempt > 1 ? attempt : JSON.parse(''))),
  execute: (options) => quick().execute(({ attempt }) => attempt, options),
  fallback: (options) => run([], { model: fallback(scriptedModel([httpError(500)]), scriptedModel(once), options) }),
  stuck: (options) => dryRun([stuck(options)], Array(20).fill({ call: 'work' })),
  stopCondition: (options) => dryRun([stopCondition('own', () => false, options)], ['Done']),
  windowCompaction,
  summaryCompaction,
  consoleReporter: (options) => consoleReporter(options)({ type: 'checkpoint' }),
  async AutonomousTrigger(options) {
    const trigger = new AutonomousTrigger({ ...options, send() {} });
    await trigger.start();
    await trigger.agentEnded({ ...S, text: 'DONE' });
    const status = await trigger.settled(S);
    await trigger.close();
    return status;
  },
  async agentEnded(options) {
    const trigger = new AutonomousTrigger({ send() {} });
    await trigger.start();
    await trigger.agentEnded({ ...options, ...S });
    const status = await trigger.settled(S);
    await trigger.close();
    return status;
  },
  async driveLoop(options) {
    const driver = driveLoop(agent(['DONE']).loop, options);
    const status = await driver.run('s', 'Go');
    await driver.close();
    return status;
  },
  FileCheckpointStore: (options) => run(once, { store: new FileCheckpointStore(tempDir(), options) }),
  loadLoopConfig(options) {
    const file = join(tempDir(), 'loop.yaml');
    writeFileSync(file, 'agent: { execution_loop: { on_error: { fallback: Go on } } }');
    return loadLoopConfig(file, options);
  },
  triggerLog: (options) => triggerLog(tempDir(), options)({ ...S, type: 'idle' }),
  'a scripted step': (options) => run([{ ...options, text: 'Done' }]),
  'a sketched iteration': (options) => dryRun([maxIterations(1)], [options, 'Done']),
  'a sketched usage': (usage) => dryRun([maxIterations(1)], ['Hm', { usage }]),
  crashTest: (options) =>
    crashTest(() => ({
      ...options,
      agent: () => ({ model: scriptedModel(once), tools: work() }),
      messages: ['Go'],
      world: () => 0,
    })),
  storeContract: (options) => storeContract(() => new FileCheckpointStore(tempDir()), options)[0].run(),
  Workspace: (options) => new Workspace(tempDir(), options).triggerOptions().stopWhen.map(({ name }) => name),
  verifyCommand: (options) =>
    verifyCommand('exit 0', options)(
      { id: 'a', description: 'A' },
      { dir: tempDir(), signal: new AbortController().signal },
    ),
  async otelListener(options) {
    const { loop, events } = agent(once, { tools: work() });
    loop.on('*', otelListener(options));
    await loop.run('Go');
    return events.map(({ type }) => type);
  },
  async aiSdkModel(options) {
    let sent: string | undefined;
    const doStream = async (call) => {
      sent = JSON.stringify(call);
      throw httpError(400);
    };
    const provider = {
      specificationVersion: 'v3',
      provider: 'anthropic.messages',
      modelId: 'claude',
      doStream,
      doGenerate() {},
    };
    await run([], { model: aiSdkModel(provider, options) });
    return JSON.parse(sent);
  },
  async mcpTools(options) {
    const listed = { tools: [{ name: 'read', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } }] };
    const client = { transport: {}, getServerCapabilities: () => ({ tools: {} }), request: async () => listed };
    return JSON.stringify(await mcpTools({ files: { ...options, client } }));
  },
};

/** For the options whose refusal of an unknown key does not list the known ones. */
const KEYS = {
  driveLoop: [...(await keysOf(USES.AutonomousTrigger)), 'agentId', 'freshContext', 'outcomeOf', 'context'],
  wrapUp: ['message', 'on'],
  prices: ['cachedInput', 'cacheWrite'],
  'a sketched usage': ['inputTokens', 'outputTokens', 'cachedInputTokens', 'cacheWriteTokens', 'costUsd'],
};

async function keysOf(use) {
  const refusal = await (async () => use({ misspelt: 1 }))().catch((error) => error.message);
  return /the keys here are ([^)]+)/.exec(refusal)[1].split(', ');
}

test.for(Object.entries(USES))('an undefined option of %s is as good as none', async ([name, use]) => {
  const keys = KEYS[name] ?? (await keysOf(use));
  expect(await use(Object.fromEntries(keys.map((key) => [key, undefined])))).toEqual(await use({}));
});
