import * as z from 'zod';

export const lookupSchema: z.ZodObject<{ i: z.ZodNumber; q: z.ZodString }> = z.object({ i: z.number(), q: z.string() });
