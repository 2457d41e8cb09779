// The work of the agents that are killed: to pay ten invoices, one a step.
import { randomUUID } from 'node:crypto';
import { appendFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { EffectOutcome } from 'loopwright';
import type { Turn } from '../../../test/guards/models/script.ts';

export const INVOICES = 10;
const MODEL_MS = 20;
const EACH_WAY_MS = 10;

export interface Job {
  /** Its own folder, whose name is also its id. */
  readonly dir: string;
  readonly databaseUrl: string;
  readonly protects: boolean;
  /** The process kills itself just after it has paid this invoice. */
  readonly diesAt?: number | undefined;
}

export const job: Job = JSON.parse(process.env.JOB ?? '{}');

/** As with a real model, a reply that is asked for again has a new call id. */
export async function nextTurn(results: number): Promise<Turn> {
  writeSync(1, 'at work\n');
  await setTimeout(MODEL_MS);
  return {
    text: 'Working',
    call: results < INVOICES ? { id: randomUUID(), name: 'pay', input: { invoice: results } } : undefined,
  };
}

/** A request to a bank, which takes effect halfway through. */
export async function pay(invoice: number): Promise<string> {
  writeSync(1, 'at work\n');
  await setTimeout(EACH_WAY_MS);
  appendFileSync(join(job.dir, 'paid'), `${invoice}\n`);
  if (invoice === job.diesAt) process.kill(process.pid, 'SIGKILL');
  await setTimeout(EACH_WAY_MS);
  return 'Paid';
}

/** Gives the outcome as the model is told it, and notes one that is unknown. */
export function noteUnknown(invoice: number, outcome: EffectOutcome): string {
  if (outcome.status === 'unknown') appendFileSync(join(job.dir, 'unknown'), `${invoice}\n`);
  return JSON.stringify(outcome);
}
