import * as z from 'zod/mini';
import { checkOptions, identifier } from '../support/options.js';

const argumentsSchema = z.object({
  id: identifier,
  from: z.optional(z.int().check(z.minimum(0))),
  expectedLength: z.optional(z.int().check(z.minimum(0))),
  maxBytes: z.optional(z.custom<number>((value) => typeof value === 'number' && value >= 0, 'expected 0 or more')),
});

export type Arguments = z.output<typeof argumentsSchema>;

/** Refuses an id, a position or a size that no journal can have. */
export function checkArguments(owner: string, given: Arguments): void {
  checkOptions(owner, argumentsSchema, given);
}

const snapshotSchema = z.object({
  id: identifier,
  name: z.string().check(z.regex(/^[a-z0-9-]{1,200}$/, 'expected 1 to 200 of a-z, digits and "-"')),
  text: z.string(),
});

/** Refuses what no snapshot can have. A name becomes part of a file name. */
export function checkSnapshot(owner: string, id: string, name: string, text: string): void {
  checkOptions(owner, snapshotSchema, { id, name, text });
}

const tokenSchema = z.string().check(z.regex(/^[A-Za-z0-9-]{1,200}$/, 'expected 1 to 200 letters, digits and "-"'));

/** Refuses a token that no hold can have. A token becomes part of a file name. */
export function checkToken(owner: string, token: string): void {
  checkOptions(`${owner}: token`, tokenSchema, token);
}
