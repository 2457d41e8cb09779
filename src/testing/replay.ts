import { ExecutionLoop } from '../execution-loop.js';
import { SessionState } from '../journal/session-state.js';
import type { LoopOptions } from '../loop/options.js';
import type { Model } from '../model/model.js';
import { checkOptions, misuse } from '../support/options.js';
import { type ContextArgument, contextSchema } from './options.js';
import { type Journal, ofType, openJournal, splitAt } from './recording.js';
import { ReplayedRun, type ReplayedSession } from './replay-run.js';
import { withStandIns } from './replay-stand-ins.js';

/** The first point at which an agent no longer does what its journal records. */
export interface Divergence {
  /** Counted from 1 in the session. */
  readonly run: number;
  /** How many replies the model had given in that run. */
  readonly iteration: number;
  /** The position in the journal, counted from 0. */
  readonly entry: number;
  /** What the agent did then, in words. */
  readonly recorded: string;
  /** What it does now. */
  readonly now: string;
}

/** What `replay` rejects with when the agent has changed. */
export class ReplayError extends Error {
  override name = 'ReplayError';
  readonly divergence: Divergence;

  constructor(divergence: Divergence) {
    const { run, iteration, entry, recorded, now } = divergence;
    const place = `run ${run}, ${iteration > 0 ? `after reply ${iteration}` : 'at its start'} (entry ${entry})`;
    super(`The agent differs from its journal in ${place}\n  recorded: ${recorded}\n  now:      ${now}`);
    this.divergence = divergence;
  }
}

/**
 * Runs an agent's present options against a recorded session, and rejects with a `ReplayError` at the first decision
 * that differs. The journal stands in for the model, the tools, the subagents, the user and the clock, so `model`, `execute` and
 * `store` are never used. Schemas, conditions, `needsApproval` and `verify` do run. Resolves to how much it covered.
 */
export async function replay<Context = unknown, Output = string>(
  journal: Journal | undefined,
  agent: Omit<LoopOptions<Context, Output>, 'model'> & { readonly model?: Model },
  ...[options = {} as never]: ContextArgument<NoInfer<Context>>
): Promise<{ runs: number; iterations: number }> {
  const { sessionId, entries } = openJournal('replay: journal', journal);
  const { context } = checkOptions('replay', contextSchema, options);
  if (entries.length === 0) throw misuse('replay', 'journal: the session has not begun a run');
  const { core } = new ExecutionLoop({ ...agent, model: async () => Promise.reject(), store: undefined });

  let run: ReplayedRun;
  const loop = { ...core, config: withStandIns(core.config, () => run) };
  const state = new SessionState(sessionId);
  const childCalls = new Set(ofType(entries, 'intent').flatMap(({ callId, child }) => (child ? [callId] : [])));
  const session: ReplayedSession = { state, context, childCalls, asked: new Map(), finished: [] };

  for (const stretch of splitAt(entries, 'run', 'claim')) {
    run = new ReplayedRun(loop, session, stretch);
    const mismatch = await run.play();
    if (!mismatch) continue;
    const { number, iterations, calls } = state.run;
    throw new ReplayError({ run: number, iteration: iterations + (calls ? 1 : 0), ...mismatch });
  }
  return { runs: state.run.number, iterations: ofType(entries, 'reply').length };
}
