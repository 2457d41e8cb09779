import {
  type CheckpointStore,
  checkOptions,
  ExecutionLoop,
  type JournalEntry,
  type LoopOptions,
  type Model,
  type RunInput,
} from '../index.js';
import { recordedModels } from '../loop/call-model.js';
import { firstDifference, show } from './difference.js';
import { isInterruption, says } from './loop-texts.js';
import { type ContextArgument, contextSchema } from './options.js';
import { type Journal, ofType, openJournal, splitAt } from './recording.js';
import { Player, playedOptions } from './replay-player.js';
import { type CallIndex, indexCalls, type Step, stepsOf } from './replay-steps.js';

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
 * that differs. The journal stands in for the model, the tools, the user and the clock, so `model`, `execute` and
 * `store` are never used. Schemas, conditions, `needsApproval` and `verify` do run. Resolves to how much it covered.
 */
export async function replay<Context = unknown, Output = string>(
  journal: Journal | undefined,
  agent: Omit<LoopOptions<Context, Output>, 'model'> & { readonly model?: Model },
  ...[options = {} as never]: ContextArgument<NoInfer<Context>>
): Promise<{ runs: number; iterations: number }> {
  const { sessionId, entries } = openJournal('replay: journal', journal);
  const { context } = checkOptions('replay', contextSchema, options);
  const live = { ...agent, model: async () => Promise.reject() } as LoopOptions<unknown, unknown>;
  new ExecutionLoop(live); // refuses the options that a live loop would, before any is replaced

  let player: Player;
  let written: JournalEntry[] = [];
  let loop: ExecutionLoop<unknown, unknown, string> | undefined;
  const played = playedOptions(live, () => player);
  recordedModels.add(played.model);

  for (const { start, entries: recorded } of splitAt(entries, 'run', 'claim')) {
    if (!loop) {
      written = entries.slice(0, start);
      loop = new ExecutionLoop({ ...played, store: storeOn(written) });
    }
    player = new Player(recorded);
    const [first] = recorded;
    const from = written.length;
    const run =
      first?.type === 'run'
        ? loop.start(first.content as RunInput, {
            sessionId,
            context,
            messages: first.history,
            unattended: first.unattended,
          })
        : loop.startResume(sessionId, { context, approvals: player.approvals, retryFailed: true });
    run.on('*', (event) => Promise.all(player.follow(event).map((message) => run.steer(message))));
    await run.result;

    // A resumed stretch may begin among the calls of an earlier reply.
    const opening = first?.type === 'run' ? start : Math.max(0, lastBefore(entries, start, 'reply'));
    const calls = indexCalls(entries.slice(opening, start + recorded.length));
    const found = compare(recorded, written.slice(from), calls);
    if (found) throw new ReplayError({ ...placeOf(entries, start + found.index), ...found.words });

    // After any other ending the journal holds what cannot be played, so the next stretch starts from the journal.
    const ending = ofType(recorded, 'end')[0]?.ending;
    if (isInterruption(ending) || ending?.status === 'paused' || ending?.status === 'failed') loop = undefined;
  }
  return { runs: ofType(entries, 'run').length, iterations: ofType(entries, 'reply').length };
}

function storeOn(entries: JournalEntry[]): CheckpointStore {
  return {
    load: async (_, from) => entries.slice(from),
    append: async (_, __, added) => void entries.push(...(added as JournalEntry[])),
    list: async function* () {},
    delete: async () => {},
  };
}

function compare(
  recorded: readonly JournalEntry[],
  replayed: readonly JournalEntry[],
  calls: CallIndex,
): { index: number; words: Pick<Divergence, 'recorded' | 'now'> } | undefined {
  let before = stepsOf(recorded, calls);
  let after = stepsOf(replayed, calls);
  if (isInterruption(ofType(recorded, 'end')[0]?.ending)) {
    // Only what was decided before the interruption can be held against the agent.
    const lastReply = recorded.findLastIndex(({ type }) => type === 'reply');
    before = before.filter(({ index }) => index <= lastReply || !isAftermath(recorded[index]));
    const decided = new Set(before.map(({ callId }) => callId));
    after = after.filter(({ callId }) => callId === undefined || decided.has(callId));
  }

  const at = before.findIndex(({ action, text }, n) => action !== after[n]?.action || text !== after[n]?.text);
  const [was, is] = [before[at], after[at]];
  if (!was) return undefined;
  const texts = was.text && is?.text ? firstDifference(was.text, is.text) : undefined;
  return { index: was.index, words: { recorded: words(was, texts?.expected), now: words(is, texts?.actual) } };
}

function isAftermath(entry: JournalEntry | undefined): boolean {
  if (entry?.type !== 'result') return entry?.type === 'end';
  return entry.status === 'skipped' || says(entry, 'notApproved', 'unknown');
}

function words(step: Step | undefined, text: string | undefined = step?.text && show(step.text)): string {
  return step ? [step.action, text || step.remark].filter(Boolean).join(': ') : 'does nothing more';
}

function placeOf(entries: readonly JournalEntry[], entry: number): Pick<Divergence, 'run' | 'iteration' | 'entry'> {
  const run = ofType(entries.slice(0, entry), 'run').length;
  return { run, iteration: ofType(entries.slice(lastBefore(entries, entry, 'run'), entry), 'reply').length, entry };
}

function lastBefore(entries: readonly JournalEntry[], position: number, type: JournalEntry['type']): number {
  let index = position - 1;
  while (index >= 0 && entries[index]?.type !== type) index--;
  return index;
}
