import * as z from 'zod/mini';
import type { CallStatus } from '../model/message.js';
import { type ModelUsage, USAGE_KEYS } from '../model/usage.js';
import { callStatus, type GuardStep } from '../stop/guard-steps.js';
import type { Json } from '../support/json.js';
import { checkOptions } from '../support/options.js';

/** A call and its result, in short. */
export interface SketchedCall {
  /** The tool's name. */
  readonly call: string;
  readonly input?: { readonly [key: string]: Json } | undefined;
  readonly output?: Json | undefined;
  /** Default `ok`. */
  readonly status?: CallStatus | undefined;
  readonly polling?: boolean | undefined;
}

/** An iteration written by hand: a reply's text, or the long form. Give `call` for one call, or `calls` for several. */
export type SketchedIteration =
  | string
  | (Partial<SketchedCall> & {
      readonly calls?: readonly SketchedCall[] | undefined;
      readonly text?: string | undefined;
      /** A steering message that the user sent just before this reply. */
      readonly user?: string | undefined;
      readonly usage?: ModelUsage | undefined;
      /** The time that its calls took or, if it has none, its reply. */
      readonly durationMs?: number | undefined;
    });

const figure = z.number().check(z.minimum(0));
const callSchema = z.strictObject({
  call: z.string().check(z.minLength(1)),
  input: z.optional(z.record(z.string(), z.json())),
  output: z.optional(z.json()),
  status: z.optional(callStatus),
  polling: z.optional(z.boolean()),
});
const iterationSchema = z
  .partial(
    z.extend(callSchema, {
      calls: z.array(callSchema),
      text: z.string(),
      user: z.string().check(z.minLength(1)),
      usage: z.partialRecord(z.enum(USAGE_KEYS), z.optional(figure)),
      durationMs: figure,
    }),
  )
  .check(
    z.refine(
      ({ call, input, output, status, polling }) => call || (input ?? output ?? status ?? polling) === undefined,
      'input, output, status and polling need a `call`',
    ),
  );

/** An iteration as a guard takes it, and its time. */
export interface SketchedStep {
  readonly step: GuardStep;
  readonly durationMs: number;
}

/** Checks hand-written iterations. A last one without calls is the agent's final answer. */
export function readSketch(iterations: readonly SketchedIteration[]): SketchedStep[] {
  checkOptions('dryRun: iterations', z.array(z.unknown()), iterations);
  return iterations.map((given, index) => {
    const long = typeof given === 'string' ? { text: given } : given;
    const iteration = checkOptions(`dryRun: iteration ${index + 1}`, iterationSchema, long);
    const { text, user, usage, durationMs = 0 } = iteration;
    const sketched = [...(iteration.call ? [iteration as SketchedCall] : []), ...(iteration.calls ?? [])];
    const calls = sketched.map(({ call: name, input, output, status, polling }) => ({
      name,
      input,
      output,
      status,
      polling,
    }));
    const final = calls.length === 0 && index === iterations.length - 1;
    return { step: { text, user, usage, calls, final }, durationMs };
  });
}
