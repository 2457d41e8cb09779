import { ExecutionLoop, tool } from 'loopwright';
import { scriptedModel } from 'loopwright/testing';
import { expect, test } from 'vitest';
import * as z from 'zod';

const [number, string] = [{ type: 'number' }, { type: 'string' }];
const shown = (value) => {
  const jsonSchema = { type: 'object', properties: { value } };
  return tool({ input: z.looseObject({}), jsonSchema, execute() {} }).schema.json.properties.value;
};

test.for([
  [
    { type: 'array', items: [number, number], additionalItems: false },
    { type: 'array', prefixItems: [number, number], items: number, maxItems: 2 },
  ],
  [
    { type: 'array', items: [string], additionalItems: number },
    { type: 'array', prefixItems: [string], items: { anyOf: [string, number] } },
  ],
  [
    { type: 'array', prefixItems: [string] },
    { type: 'array', prefixItems: [string], items: {} },
  ],
  [{ anyOf: [{ type: 'array' }] }, { anyOf: [{ type: 'array', items: {} }] }],
  [
    { minimum: 0, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: false },
    { exclusiveMinimum: 0, maximum: 9 },
  ],
  [
    { items: [string, { $ref: '#/properties/value/items/0' }] },
    { prefixItems: [string, { $ref: '#/properties/value/prefixItems/0' }], items: {} },
  ],
])('%j is shown in a form that every provider takes', ([given, expected]) => {
  expect(shown(given)).toEqual(expected);
});

test('a default, or a property with a keyword’s name, is not taken for a schema', () => {
  const value = { type: 'object', properties: { items: string }, default: { type: 'array', items: [1] } };
  expect(shown(value)).toEqual(value);
});

test('a tuple’s arguments are still checked position by position', async () => {
  const tools = { put: tool({ input: z.object({ pair: z.tuple([z.string(), z.number()]) }), execute: () => 1 }) };
  const calls = [
    ['a', 1],
    [1, 'a'],
  ].map((pair) => ({ call: 'put', input: { pair } }));
  const model = scriptedModel([{ calls }, 'Done']);
  const { messages } = await new ExecutionLoop({ model, tools }).run('Go');
  expect(messages.flatMap(({ status }) => status ?? [])).toEqual(['ok', 'error']);
  expect(model.requests[0].tools[0].inputSchema.properties.pair.prefixItems).toEqual([string, number]);
});
