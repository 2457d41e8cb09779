import * as z from 'zod';

/** An option that must be a function. */
export const callback = z.custom((value) => typeof value === 'function', 'expected a function');
