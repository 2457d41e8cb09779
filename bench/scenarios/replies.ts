// Large results, and wide replies.
import assert from 'node:assert/strict';
import { type Json, type Model, type Part, tool } from 'loopwright';
import { lookupSchema } from '../adapters/lookup-schema.ts';
import { answerOf, newLoop } from '../adapters/loopwright.ts';
import { cpuUsEach, type Scenario } from '../harness/measure.ts';

const REPLIES = 5;

/** CPU a call, in a run whose replies have `width` calls each. */
async function cpuUsACall(width: number, result: (i: number) => Json): Promise<number> {
  let asked = 0;
  const model: Model = async () => {
    if (asked === REPLIES * width) return { content: [{ type: 'text', text: 'Done' }], finish: 'stop' };
    const call = (): Part => ({
      type: 'tool-call',
      id: `call_${asked}`,
      name: 'lookup',
      input: { i: asked++, q: 'q' },
    });
    return { content: Array.from({ length: width }, call), finish: 'tool-calls' };
  };
  const tools = { lookup: tool({ description: 'lookup', input: lookupSchema, execute: ({ i }) => result(i) }) };
  // No result is cut, so that the large one is ten times the work.
  const loop = newLoop({ model, tools, maxResultChars: Infinity });
  return cpuUsEach(REPLIES * width, async () => {
    asked = 0;
    const ended = await loop.run('Go');
    answerOf(ended);
    assert.equal(ended.messages.filter((message) => message.role === 'tool' && message.status === 'ok').length, asked);
  });
}

/** CPU a KB, for results that are `size` KB of small objects, and for a JSON round trip of the same. */
export const objectResult: Scenario = async (size) => {
  const rows = Array.from({ length: size * 10 }, (_, id) => ({
    id,
    title: `Row ${id}`.padEnd(32, '.'),
    tags: ['red', 'green'],
    owner: { active: true },
  }));
  return {
    cpuUs: (await cpuUsACall(1, (page) => ({ page, rows }))) / size,
    jsonUs: await cpuUsEach(size, async () => JSON.parse(JSON.stringify(rows))),
  };
};

/** CPU a call, with `size` calls in each reply. */
export const manyCalls: Scenario = async (size) => ({ cpuUs: await cpuUsACall(size, (i) => `Result ${i}`) });
