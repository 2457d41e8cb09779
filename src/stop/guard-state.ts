import * as z from 'zod/mini';
import { NO_USAGE, type Usage } from '../model/usage.js';
import { newerFormat } from '../support/errors.js';
import { isObject, type Json, type JsonObject } from '../support/json.js';
import { checkOptions } from '../support/options.js';
import { callStatus, type KeptStep } from './guard-steps.js';

export const STATE_VERSION = 1;

/** What `guard.save()` gives: plain JSON, to be stored whole. */
export type GuardState = JsonObject;

export type SavedGuard = {
  readonly version: number;
  readonly task: string;
  readonly steps: readonly KeptStep[];
  readonly open: KeptStep | null;
  readonly told: readonly string[];
  readonly usage: { readonly [Key in keyof Usage]: number };
  readonly elapsedMs: number;
  readonly findings: readonly { readonly name: string; readonly step: number; readonly value: Json }[];
};

const figure = z.number().check(z.minimum(0));
const texts = z.array(z.string());
const step = z.object({
  user: z.string(),
  nudges: texts,
  text: z.string(),
  calls: z.array(
    z.object({
      callId: z.string(),
      name: z.string(),
      input: z.record(z.string(), z.json()),
      status: callStatus,
      output: z.json(),
      polling: z.boolean(),
    }),
  ),
});

const stateSchema = z.object(
  {
    version: z.literal(STATE_VERSION),
    task: z.string(),
    steps: z.array(step),
    open: z.nullable(step),
    told: texts,
    usage: z.record(z.enum(Object.keys(NO_USAGE)), figure),
    elapsedMs: figure,
    findings: z.array(z.object({ name: z.string(), step: figure, value: z.json() })),
  },
  'expected the object that guard.save() gave',
);

/** A checked copy of a saved state. */
export function readState(owner: string, state: unknown): SavedGuard {
  const version = isObject(state) ? state.version : undefined;
  if (typeof version === 'number' && version > STATE_VERSION)
    throw newerFormat(`${owner}: state`, version, STATE_VERSION);
  checkOptions(`${owner}: state`, stateSchema, state);
  // What zod returns would lack any key named __proto__ that a tool's output had.
  return JSON.parse(JSON.stringify(state));
}
