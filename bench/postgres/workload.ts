import { randomBytes } from 'node:crypto';
import type pg from 'pg';

/** One way to run the workload. `run` resolves to the final answer. */
export interface Contestant {
  run(id: string): Promise<unknown>;
  close?(): Promise<unknown>;
}

export type Create = (pool: pg.Pool) => Promise<Contestant>;

export interface Call {
  readonly run: string;
  readonly step: number;
}

export const ANSWER = 'done';
export const MAX_STEPS = 1000;

/** How long loopwright's model takes, to measure what a run costs while it waits. */
export const pace = { thinkMs: 0 };

const runs = new Map<string, { readonly steps: number; asked: number; executed: number }>();

/** The model, which takes no time: a run's next call, or `undefined` when it is time to answer. */
export function nextCall(run: string): Call | undefined {
  const state = runs.get(run);
  return state && state.asked < state.steps ? { run, step: state.asked++ } : undefined;
}

/** The tool: 1,024 random characters, which Postgres cannot compress. */
export function lookup({ run, step }: Call): string {
  const state = runs.get(run);
  if (state?.executed === step) state.executed++;
  return randomBytes(768).toString('base64');
}

/** Makes one run, and throws unless it took every step in order and answered. */
export async function drive(contestant: Contestant, steps: number): Promise<void> {
  const id = crypto.randomUUID();
  const state = { steps, asked: 0, executed: 0 };
  runs.set(id, state);
  const answer = await contestant.run(id);
  runs.delete(id);
  if (answer !== ANSWER || state.executed !== steps) {
    throw new Error(`A run took ${state.executed} of ${steps} steps, and answered ${JSON.stringify(answer)}`);
  }
}
