import * as z from 'zod';
import { checkOptions } from '../index.js';

const argumentsSchema = z.object({
  id: z.string().min(1, 'expected a non-empty string'),
  from: z.int().min(0).optional(),
  expectedLength: z.int().min(0).optional(),
});

/** Refuses an id or a position that no journal can have. */
export function checkArguments(owner: string, given: z.input<typeof argumentsSchema>): void {
  checkOptions(owner, argumentsSchema, given);
}
