// The subpaths that no adapter covers.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { stopCondition, tool } from 'loopwright';
import { mcpTools } from 'loopwright/mcp';
import { loadLoopConfig } from 'loopwright/node';
import { scriptedModel } from 'loopwright/testing';
import { initWorkspace, Workspace } from 'loopwright/workspace';
import { lookupSchema } from '../adapters/lookup-schema.ts';
import { answerOf, newLoop } from '../adapters/loopwright.ts';
import { cpuUsEach, type Scenario } from '../harness/measure.ts';

function numbers(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

/** CPU a step, for a `scriptedModel` of `size` steps. */
export const testing: Scenario = async (size) => {
  const script = [...numbers(size).map((i) => ({ call: 'lookup', input: { i, q: 'q' } })), 'Done'];
  const tools = { lookup: tool({ description: 'lookup', input: lookupSchema, execute: ({ i }) => `Result ${i}` }) };
  const test = async (): Promise<void> => {
    const model = scriptedModel(script);
    answerOf(await newLoop({ model, tools }).run('Go'));
    model.assertDone();
  };
  return { cpuUs: await cpuUsEach(size, test) };
};

/** CPU a tool, to list a server's `size` tools and give them to a loop. The server's share is included. */
export const mcpList: Scenario = async (size) => {
  const { connect } = await import('../adapters/loopwright-mcp.ts');
  const client = await connect(size);
  const load = async (): Promise<void> => {
    const tools = await mcpTools({ bench: client });
    assert.equal(Object.keys(tools).length, size);
    newLoop({ tools });
  };
  return { cpuUs: await cpuUsEach(size, load) };
};

/** CPU a task, to review a project of `size` tasks and as many features, half of which pass and are checked. */
export const workspace: Scenario = async (size) => {
  await initWorkspace('project');
  const features = numbers(size).map((id) => ({
    id: `f${id}`,
    description: `Feature ${id}`,
    status: id % 2 ? 'failing' : 'passing',
  }));
  const tasks = numbers(size).map((id) => `- [ ] P${id % 4} Build feature ${id}\n  - with a detail\n`);
  writeFileSync('project/FEATURES.json', JSON.stringify(features));
  writeFileSync('project/TASKS.md', `# Tasks\n\n## Pending\n\n${tasks.join('')}`);
  const project = new Workspace('project', { verify: () => true });
  const review = async (): Promise<void> => {
    const found = await project.review();
    assert.deepEqual([found.tasks.length, found.features.length], [size, size]);
  };
  return { cpuUs: await cpuUsEach(size, review) };
};

/** CPU a condition, to load a YAML file that names `size` of them. */
export const config: Scenario = async (size) => {
  const conditions = numbers(size).map((id) => stopCondition(`rule_${id}`, () => false));
  const lines = conditions.map(({ name }) => `      - ${name}\n`);
  writeFileSync('loop.yaml', `agent:\n  execution_loop:\n    stop_conditions:\n${lines.join('')}`);
  const load = async (): Promise<void> =>
    assert.equal(loadLoopConfig('loop.yaml', { conditions }).overrides?.stopWhen?.length, size);
  return { cpuUs: await cpuUsEach(size, load) };
};
