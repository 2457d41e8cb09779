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
