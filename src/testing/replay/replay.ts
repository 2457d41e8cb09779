import { ExecutionLoop } from '../../execution-loop.js';
import { SessionState } from '../../journal/session-state.js';
import type { LoopOptions } from '../../loop/options.js';
import type { Model } from '../../model/model.js';
import { checkOptions, misuse } from '../../support/options.js';
import { type ContextArgument, contextSchema } from '../options.js';
import { type Journal, ofType, openJournal, splitAt } from '../recording.js';
import { withRecordedAnswers } from './recorded-agent.js';
import { ReplayedRun, type ReplayedSession } from './replayed-run.js';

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
  /** The same facts as the message, as data. */
  readonly divergence: Divergence;

  constructor(divergence: Divergence) {
    const { run, iteration, entry, recorded, now } = divergence;
    const place = `run ${run}, ${iteration > 0 ? `after reply ${iteration}` : 'at its start'} (entry ${entry})`;
    super(`The agent differs from its journal in ${place}\n  recorded: ${recorded}\n  now:      ${now}`);
    this.divergence = divergence;
  }
}

/**
 * Checks that an agent still does what a recorded session did. It resolves to the number of `runs` and `iterations`
 * that it covered, and rejects with a `ReplayError` at the first decision that differs. If your hooks need a context,
 * pass `{ context }` third.
 *
 * It runs your options in a real loop. The journal supplies the model's replies, the results of tools and subagents,
 * the user's messages and the time, so `model`, `execute` and `store` are never used. The same goes for the target of a
 * handoff. A call expires where the journal says that it did.
 *
 * It compares when the model is asked, whether each call runs, waits or is refused, what nudges and corrections say,
 * where the history is compacted, and how each run ends. Your schemas, conditions, `needsApproval`, `verify` and hooks
 * really run, so replace any that reach outside. `afterCall` does not run, because the journal holds each result as
 * that hook left it.
 *
 * - It cannot see a change to the system prompt, a tool's description or code, `afterCall`, retries, `expiresAfterMs`,
 *   `toolErrorHint` or `prices`.
 * - To test a subagent, replay its own journal with its own options. The parent's `intent` entry has that session's id
 *   in `child.sessionId`.
 * - Conditions see the recorded time, but only at their checks.
 * - An interrupted run is compared up to the interruption.
 * - A `stop()` that coincided with a limit is not recorded, so the wrap-up that it prevented shows as a difference.
 * - Journals of release 0.1 replay too. That release accepted an answer that looks like a failed tool call, so such an
 *   answer shows as a difference.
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
  const loop = { ...core, config: withRecordedAnswers(core.config, () => run) };
  const state = new SessionState(sessionId);
  const childCalls = new Set(ofType(entries, 'intent').flatMap(({ callId, child }) => (child ? [callId] : [])));
  const session: ReplayedSession = { state, context, childCalls, asked: new Map(), finished: [] };

  for (const segment of splitAt(entries, 'run', 'claim')) {
    run = new ReplayedRun(loop, session, segment);
    const mismatch = await run.replay();
    if (!mismatch) continue;
    const { number, iterations, calls } = state.run;
    throw new ReplayError({ run: number, iteration: iterations + (calls ? 1 : 0), ...mismatch });
  }
  return { runs: state.run.number, iterations: ofType(entries, 'reply').length };
}
