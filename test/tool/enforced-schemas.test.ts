import { jsonSchema, lazySchema, zodSchema } from '@ai-sdk/provider-utils';
import { ExecutionLoop, tool } from 'loopwright';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import * as z3 from 'zod/v3';

const string = { type: 'string' };
const object = (properties, more) => ({ type: 'object', properties, ...more });
const closed = object({ a: string }, { additionalProperties: false });
const $defs = { text: string, pair: object({ n: { type: 'number' } }), closed, no: false };

describe('a JSON Schema is enforced', () => {
  test.for([
    ['a bound without a type', { minimum: 3 }, [3, 'text'], [2]],
    ['properties without a type', { properties: { a: string }, required: ['a'] }, [{ a: '' }], [{}, { a: 1 }]],
    ['a required key that is not listed', { type: 'object', required: ['a'] }, [{ a: null }], [{}]],
    [
      'the same, with a schema for it',
      object({}, { required: ['a'], additionalProperties: string }),
      [{ a: '' }],
      [{}, { a: 1 }],
    ],
    ['bounds without items', { type: 'array', minItems: 1, maxItems: 2 }, [[1]], [[], [1, 2, 3]]],
    ['a tuple', { type: 'array', items: [string], additionalItems: false }, [['a']], [[1], ['a', 'b']]],
    ['keywords beside $ref', { $ref: '#/$defs/text', maxLength: 1 }, ['a'], ['ab', 1]],
    ['a $ref into a definition', { $ref: '#/$defs/pair/properties/n' }, [1], [{}]],
    ['a $ref to false', { $ref: '#/$defs/no' }, [], [1]],
    ['a $ref to the root', { $ref: '#' }, [{ value: {} }], [{ value: 1 }]],
    ['keywords beside enum', { type: 'string', enum: ['a', 'bb', 1], minLength: 2 }, ['bb'], ['a', 1, 'cc']],
    ['const beside enum', { enum: [1, 2], const: 1 }, [1], [2]],
    ['anyOf beside allOf', { anyOf: [string], allOf: [{ minLength: 1 }] }, ['a'], ['', 1]],
    ['a bound beside anyOf', { anyOf: [string, { type: 'null' }], maxLength: 1 }, ['a', null], ['ab', 1]],
    [
      'one of two keys',
      { type: 'object', oneOf: [{ required: ['a'] }, { required: ['b'] }] },
      [{ a: 1 }],
      [{}, { a: 1, b: 1 }],
    ],
    ['a closed object with branches', { ...closed, anyOf: [{ required: ['a'] }] }, [{ a: '' }], [{}, { a: '', b: 1 }]],
    ['a closed object in allOf', { allOf: [{ $ref: '#/$defs/closed' }, { type: 'object' }] }, [{ a: '' }], [{ b: 1 }]],
    ['names in allOf', { type: 'object', allOf: [{ propertyNames: { maxLength: 1 } }] }, [{ a: 1 }], [{ ab: 1 }]],
    ['nullable', { ...string, nullable: true }, ['a', null], [1]],
    ['notes', { ...string, title: 'T', 'x-order': 1, format: 'color', minLength: undefined }, ['a'], [1]],
    ["zod's own JSON Schema", z.toJSONSchema(z.int().min(1)), [1], [0]],
  ])('%s', async ([, value, good, bad]) => {
    const { validate } = tool({ input: object({ value }, { $defs }) }).schema;
    const fits = (values) => Promise.all(values.map(async (value) => !(await validate({ value })).issues));
    expect([await fits(good), await fits(bad)]).toEqual([good.map(() => true), bad.map(() => false)]);
  });

  test('defaults are filled in, and the model is told which key is wrong', async () => {
    const input = { properties: { n: { type: 'number', default: 1 }, a: string }, allOf: [{ required: ['a'] }] };
    const { validate } = tool({ input }).schema;
    expect(await validate({ a: '' })).toEqual({ value: { n: 1, a: '' } });
    expect((await validate({ a: true })).issues).toMatchObject([{ path: ['a'] }]);
  });
});

describe('a schema that would not be enforced is refused, with its fix', () => {
  const cyclic = object({});
  cyclic.properties.self = cyclic;
  const valibot = { kind: 'schema', '~standard': { vendor: 'valibot', validate: (value) => ({ value }) } };

  test.for([
    [jsonSchema(closed), /without jsonSchema\(\)/],
    [zodSchema(z.object({})), /without jsonSchema\(\) or zodSchema\(\)/],
    [lazySchema(() => jsonSchema(closed)), /pass the schema that it returns/],
    [z3.object({}), /upgrade to zod 4/],
    [valibot, /toStandardJsonSchema/],
    [new (class Joi {})(), /convert it to JSON Schema/],
    [{ a: z3.string() }, /wrap them in z.object/],
    [{ a: valibot }, /wrap them in z.object/],
    [object({ a: z.string() }), /properties.a is a library's schema/],
    [object({ a: 'string' }), /properties.a is not a schema/],
    [{ city: string }, /city is no keyword.*type: 'object'/],
    [{ name: 'f', parameters: closed }, /name is no keyword.*nothing around it/],
    [object({ a: { ...string, minlength: 1 } }), /properties.a.minlength is no keyword/],
    [object({ a: { ...string, required: true } }), /properties.a.required: expected a list/],
    [object({ a: { minimum: '1' } }), /minimum: expected a number/],
    [object({ a: { const: [1] } }), /const: expected a string/],
    [object({ a: { pattern: '^\\p{L}$' } }), /Unicode escape.*zod/],
    [object({ a: { $ref: 'other.json' } }), /under \$defs/],
    [object({}, { dependencies: { a: ['b'] } }), /keyword dependencies cannot be enforced.*zod/],
    [object({ a: { not: string } }), /properties.a.not cannot be enforced/],
    [object({}, { patternProperties: { a: string }, additionalProperties: string }), /beside patternProperties/],
    [cyclic, /use \$ref/],
  ])('case %#', ([schema, fix]) => {
    expect(() => tool({ input: schema })).toThrow(fix);
    expect(() => new ExecutionLoop({ model: () => {}, output: schema })).toThrow(fix);
  });

  test('a wrapper as jsonSchema', () => {
    expect(() => tool({ input: z.object({}), jsonSchema: jsonSchema(closed) })).toThrow(/without jsonSchema\(\)/);
  });
});
