import * as z from 'zod';
import { type RunFact, toEntry } from '../journal/entry.js';
import { type CallStatus, userMessage } from '../model/message.js';
import { type ModelUsage, USAGE_KEYS } from '../model/usage.js';
import type { Json } from '../support/json.js';
import { checkOptions } from '../support/options.js';
import type { Recorded } from './recording.js';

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

const figure = z.number().min(0);
const callSchema = z.strictObject({
  call: z.string().min(1),
  input: z.record(z.string(), z.json()).optional(),
  output: z.json().optional(),
  status: z.enum(['ok', 'error', 'denied', 'skipped', 'unknown']).optional(),
  polling: z.boolean().optional(),
});
const iterationSchema = callSchema
  .extend({
    calls: z.array(callSchema),
    text: z.string(),
    user: z.string().min(1),
    usage: z.partialRecord(z.enum(USAGE_KEYS), figure.optional()),
    durationMs: figure,
  })
  .partial()
  .refine(
    ({ call, input, output, status, polling }) => call || (input ?? output ?? status ?? polling) === undefined,
    'input, output, status and polling need a `call`',
  );

/** The journal of a run that had these iterations. A last one without calls is the agent's final answer. */
export function sketchJournal(iterations: readonly SketchedIteration[]): Recorded[] {
  checkOptions('dryRun: iterations', z.array(z.unknown()), iterations);
  const entries: Recorded[] = [];
  let ms = 0;
  const add = (fact: RunFact): void =>
    void entries.push({ ...toEntry(fact, 'sketch', ms, ms), position: entries.length } as Recorded);

  add({ type: 'run', content: userMessage('The task').content });
  for (const [index, given] of iterations.entries()) {
    const long = typeof given === 'string' ? { text: given } : given;
    const iteration = checkOptions(`dryRun: iteration ${index + 1}`, iterationSchema, long);
    const { text, user, usage = {}, durationMs = 0 } = iteration;
    const sketched = [...(iteration.call ? [iteration as SketchedCall] : []), ...(iteration.calls ?? [])];
    const calls = sketched.map((call, n) => ({ ...call, id: `call_${index + 1}_${n + 1}` }));
    if (user) for (const fact of [{ type: 'steer', text: user }, { type: 'deliver' }] as const) add(fact);

    const parts = calls.map(({ id, call: name, input = {} }) => ({ type: 'tool-call', id, name, input }) as const);
    const finish = calls.length > 0 ? 'tool-calls' : index < iterations.length - 1 ? 'continue' : 'stop';
    if (calls.length === 0) ms += durationMs;
    add({ type: 'reply', content: text ? [{ type: 'text', text }, ...parts] : parts, finish, usage });
    if (calls.length > 0) ms += durationMs;
    for (const { id: callId, status = 'ok', output = null, polling } of calls) {
      add({ type: 'result', callId, status, output, polling });
    }
  }
  return entries;
}
