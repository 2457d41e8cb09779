// The model and the tool that every subject is given. A run's prompt is its id, so that one model and one tool serve
// any number of runs at a constant cost.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';

/** Every subject's cap on steps. */
export const MAX_STEPS = 1_000_000;
export const RESULT_BYTES = 1024;

/** What a run is to do. */
export interface Script {
  /** The run's id, for one that joins the session of another process. Default: the next in this process. */
  readonly id?: string;
  /** How many replies call the tool, before the one that answers. */
  readonly steps: number;
  /** In how many pieces the answer comes. Default 1. */
  readonly deltas?: number;
  readonly latencyMs?: number;
  /** After this long the model answers, whatever steps are left. */
  readonly capMs?: number;
  readonly badInput?: boolean;
  readonly onStep?: (step: number) => void;
  /** Awaited in the last model call. */
  readonly beforeAnswer?: (prompt: unknown) => unknown;
}

export type Lookup = { i: number; q: string };

export interface Call {
  readonly id: string;
  readonly input: Lookup;
}

/** A call, or an answer that is `text` repeated `deltas` times. */
export type Turn =
  { readonly call: Call } | { readonly call?: undefined; readonly text: string; readonly deltas: number };

interface Progress {
  readonly script: Script;
  readonly deadline: number;
  asked: number;
  executed: number;
  answered: boolean;
}

const DELTA = 'tok ';
const page = Buffer.alloc(RESULT_BYTES, 'lorem ipsum dolor sit amet ');
const runs = new Map<string, Progress>();
let serial = 0;

function progressOf(id: string): Progress {
  return runs.get(id) ?? assert.fail(`The prompt "${id}" is no run's id`);
}

/** The model. */
export async function nextTurn(id: string, prompt: unknown): Promise<Turn> {
  const run = progressOf(id);
  const { script } = run;
  script.onStep?.(run.asked);
  if (script.latencyMs) await setTimeout(script.latencyMs);
  if (run.asked < script.steps && performance.now() < run.deadline) {
    const i = run.asked++;
    return { call: { id: `call_${id}_${i}`, input: { i: script.badInput ? ('text' as never) : i, q: id } } };
  }
  await script.beforeAnswer?.(prompt);
  run.answered = true;
  return { text: DELTA, deltas: script.deltas ?? 1 };
}

/** The tool. */
export async function lookup({ i, q }: Lookup): Promise<string> {
  progressOf(q).executed++;
  return resultOf({ i, q });
}

/** Each result is a different string, in memory of its own. */
export function resultOf({ i, q }: Lookup): string {
  page.write(`<${q}:${i}>`.padEnd(32, '.'), 'latin1');
  return page.toString('latin1');
}

/** Plays a script, and gives the number of steps. Throws unless each valid call ran once and the answer came back. */
export async function play(run: (id: string) => Promise<unknown>, script: Script): Promise<number> {
  const id = script.id ?? `r${serial++}`;
  const deadline = performance.now() + (script.capMs ?? Infinity);
  const progress: Progress = { script, deadline, asked: 0, executed: 0, answered: false };
  runs.set(id, progress);
  const answer = await run(id).finally(() => runs.delete(id));
  assert.ok(progress.answered, `The run ended early, with: ${answer}`);
  assert.equal(progress.executed, script.badInput ? 0 : progress.asked, 'The tool ran a wrong number of times');
  assert.ok(answer === DELTA.repeat(script.deltas ?? 1), 'The answer was lost');
  return progress.executed;
}

/** How many different results a prompt holds, of runs with the default ids. */
export function resultsIn(prompt: unknown): number {
  return new Set(JSON.stringify(prompt).match(/<r\d+:\d+>/g)).size;
}

/** Throws unless a subject sends the whole history to the model, and validates the tool's input. */
export async function checkWork(run: (id: string) => Promise<unknown>): Promise<void> {
  let results = 0;
  const beforeAnswer = (prompt: unknown): void => {
    results = resultsIn(prompt);
  };
  await play(run, { steps: 5, beforeAnswer });
  assert.equal(results, 5, 'The last prompt lacks results');
  await play(run, { steps: 1, badInput: true });
}
