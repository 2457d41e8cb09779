// A strict TypeScript user. It is compiled against the installed declarations, and then run.
import assert from 'node:assert/strict';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { ExecutionLoop, maxIterations, tool } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import { scriptedModel } from 'loopwright/testing';
import * as v from 'valibot';

const city = v.object({ city: v.pipe(v.string(), v.minLength(2)) });
const citySchema = { type: 'object', properties: { city: { type: 'string', minLength: 2 } }, required: ['city'] };

const tools = {
  valibot: tool({ input: toStandardJsonSchema(city), execute: ({ city }) => city.toUpperCase() }),
  described: tool({ input: city, jsonSchema: citySchema, execute: ({ city }) => city.toUpperCase() }),
  plain: tool<{ city: string }>({ input: citySchema, execute: ({ city }) => city.toUpperCase() }),
};
// @ts-expect-error The schema has no `town`.
tool({ input: toStandardJsonSchema(city), execute: ({ town }) => town });
assert.throws(() => tool({ input: city, execute: () => {} }), /toStandardJsonSchema/);

const calls = Object.keys(tools).flatMap((call) => ['Oslo', 'x'].map((city) => ({ call, input: { city } })));
const model = scriptedModel([{ calls }, 'Done']);
const loop = new ExecutionLoop({
  model,
  tools,
  stopWhen: [maxIterations(5)],
  store: new FileCheckpointStore('.loops'),
});
const result = await loop.run('Shout.');

assert.equal(result.status, 'completed');
assert.deepEqual(
  result.messages.flatMap((message) =>
    message.role !== 'tool' ? [] : message.status === 'ok' ? message.output : message.status,
  ),
  ['OSLO', 'error', 'OSLO', 'error', 'OSLO', 'error'],
);
assert.deepEqual(
  model.requests[0]?.tools.map(({ inputSchema }) => inputSchema),
  [citySchema, citySchema, citySchema],
);
console.log('Tools defined with Valibot and with a plain JSON Schema work');
