import * as z from 'zod';
import { checkOptions, optionKinds } from '../index.js';

const argumentsSchema = z.object({
  id: optionKinds.identifier,
  from: z.int().min(0).optional(),
  expectedLength: z.int().min(0).optional(),
});

/** Refuses an id or a position that no journal can have. */
export function checkArguments(owner: string, given: z.output<typeof argumentsSchema>): void {
  checkOptions(owner, argumentsSchema, given);
}

const tokenSchema = z.string().regex(/^[A-Za-z0-9-]{1,200}$/, 'expected 1 to 200 letters, digits and "-"');

/** Refuses a token that no hold can have. A token becomes part of a file name. */
export function checkToken(owner: string, token: string): void {
  checkOptions(`${owner}: token`, tokenSchema, token);
}
