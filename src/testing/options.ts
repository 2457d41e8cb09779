import * as z from 'zod/mini';

/** `context` is required once a tool, a hook or a condition declares a type for it. */
type WithContext<Context> = undefined extends Context
  ? { readonly context?: Context | undefined }
  : { readonly context: Context };

/** The options argument of a function that takes only a context. */
export type ContextArgument<Context> = undefined extends Context
  ? [options?: WithContext<Context>]
  : [options: WithContext<Context>];

export const contextSchema = z.strictObject({ context: z.optional(z.unknown()) });
