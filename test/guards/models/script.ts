/** A reply, in no framework's form. One without a call is the answer. */
export interface Turn {
  readonly call?: { readonly id: string; readonly name: string; readonly input: Record<string, string | number> };
  readonly text: string;
  /** Whether the provider reports `TOKENS`. Default true. */
  readonly measured?: boolean;
}

/** Gives the next reply, from what the user has said in the prompt, and the prompt itself. */
export type Script = (said: string[], prompt: readonly unknown[]) => Turn | Promise<Turn>;

export const MODEL_ID = 'scripted';
export const TOKENS = { input: 1000, cached: 400, output: 100 };
