// A session that one process fills and another opens.
import type { Adapter } from '../adapters/index.ts';
import { type Call, resultOf } from './workload.ts';

export const STEPS_A_MESSAGE = 10;
/** The id of the run that a new process adds. It is the text of a peer's earlier messages too, since its model reads the first. */
export const COLD_ID = 'cold';

/** A library with one session on SQLite, which `run` adds a message to. */
export interface LongSession extends Adapter {
  fill(steps: number): Promise<void>;
}

/** If `isCut`, the prompt keeps only the steps of the last message. */
export type OpenLongSession = (dir: string, isCut: boolean) => Promise<LongSession>;

export interface PastStep extends Call {
  readonly result: string;
}

/** The steps of each message, for a peer to store without running them. */
export function pastMessages(steps: number): PastStep[][] {
  return Array.from({ length: steps / STEPS_A_MESSAGE }, (_, message) =>
    Array.from({ length: STEPS_A_MESSAGE }, (_, i) => {
      const input = { i, q: `r${message}` };
      return { id: `call_${input.q}_${i}`, input, result: resultOf(input) };
    }),
  );
}
