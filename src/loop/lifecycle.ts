import type { Ending } from '../journal/entry.js';
import type { LoadedSession, SessionReader } from '../journal/reader.js';
import type { CheckpointStore } from '../journal/store.js';
import { LoopwrightError } from '../support/errors.js';
import { describeIssues } from '../support/options.js';
import { startTimer } from '../support/timer.js';
import type { Turns } from '../support/turns.js';
import { type ActiveRun, storeFailure } from './active-run.js';
import { parseAnswer } from './answer.js';
import { iterate } from './iterate.js';
import { closeOpenCalls } from './observe.js';
import { completed, failed, type Outcome, type RunResult, stopped, toResult } from './result.js';
import { beginRun, checkResumable, claimRun, continuesRun, settledEnding } from './take-up.js';
import type { Request } from './task.js';

/** How long the closing write may outlast an interruption, so that a run which the user stopped stays stopped. */
const CLOSING_GRACE_MS = 2000;
/** The same for the opening read, so that a run stopped in its first moments is still recorded. */
const OPENING_GRACE_MS = 250;

/** Where a loop keeps its sessions. */
export interface SessionHome {
  readonly store: CheckpointStore;
  readonly reader: SessionReader;
  readonly turns: Turns;
  readonly followers: Set<Follower>;
}

/** Something that keeps records of its own about a loop's sessions, and must write them before the loop acts. */
export interface Follower {
  /** Asked after a run's `start` event. The run stores nothing until this resolves, or the run is interrupted. */
  beforeRun(sessionId: string): Promise<void> | undefined;
  beforeDelete(sessionId: string): Promise<void>;
}

/** Takes one request from its turn to its result: load the session, take the run up, iterate, record the ending. */
export async function perform(run: ActiveRun, home: SessionHome, request: Request): Promise<RunResult<unknown>> {
  const { task, named } = request;
  const turn = home.turns.take(run.sessionId);
  try {
    let session: LoadedSession;
    try {
      // Even with nothing to wait for, the caller gets to add listeners before the first event.
      await (turn.ready && run.scope.race(turn.ready));
      run.startClock(0);
      session = named
        ? await withGrace(run, home.reader.load(run.sessionId, task), OPENING_GRACE_MS)
        : { state: run.state, iterations: [] };
    } catch (error) {
      return endUnopened(run, request, run.scope.aborted ? run.interruption : storeFailure(error));
    }
    if (task.type === 'resume') checkResumable(session.state, task.messageId);
    run.attach(session.state, home.store, named || run.config.store !== undefined);

    const resumed = continuesRun(run, task);
    const settled = session.overtaken ? run.state.run.ending : resumed && settledEnding(run, task);
    if (settled) {
      if (!session.overtaken) home.reader.remember(run.state);
      return toResult(run.state, await recordedOutcome(run, settled));
    }

    const startedAt = announce(run, request, resumed);
    for (const follower of home.followers)
      await run.scope.race(follower.beforeRun(run.sessionId)).catch(() => undefined);
    let outcome = task.type === 'run' && !resumed ? void beginRun(run, task) : claimRun(run, task, session.iterations);
    run.open = true;
    request.onOpen?.();
    try {
      await run.save();
      outcome ??= await iterate(run);
    } catch (error) {
      if (!run.scope.aborted) throw error;
      outcome = run.interruption;
    }
    return conclude(run, await recordEnding(run, home, outcome), startedAt);
  } finally {
    run.close();
    home.turns.release(run.sessionId, turn);
  }
}

async function recordedOutcome(run: ActiveRun, ending: Ending): Promise<Outcome> {
  if (ending.status !== 'completed') return { ending };
  const parsed = await parseAnswer(run, run.state.run.text).catch(() => undefined);
  if (!parsed) return run.interruption;
  return parsed.issues ? failed('invalid_output', describeIssues(parsed.issues)) : completed(parsed.value);
}

async function recordEnding(run: ActiveRun, home: SessionHome, reached: Outcome): Promise<Outcome> {
  const { requestedEnding } = run;
  const overruled = reached.ending.status === 'paused' && requestedEnding?.status === 'stopped';
  const outcome = overruled ? { ending: requestedEnding } : reached;
  const { ending } = outcome;

  run.open = false;
  if (ending.status !== 'paused') closeOpenCalls(run, `the run ended (${ending.reason})`);
  run.record({ type: 'end', at: Date.now(), ending });
  if (!run.durable && ending.reason !== 'approval') return outcome;
  try {
    await withGrace(run, run.flush(), CLOSING_GRACE_MS);
    home.reader.remember(run.state);
    return outcome;
  } catch (error) {
    if (!(error instanceof StoreSilent) || ending.status !== 'stopped') return storeFailure(error);
    return stopped({ ...ending, detail: `${ending.detail}. The store did not answer, so this may not be recorded` });
  }
}

/** The result of a run that never reached its journal. Its history holds only what the caller passed. */
function endUnopened(run: ActiveRun, request: Request, outcome: Outcome): RunResult<unknown> {
  const { task } = request;
  const startedAt = announce(run, request, task.type === 'resume');
  if (task.type === 'run') beginRun(run, task);
  return conclude(run, outcome, startedAt);
}

function announce(run: ActiveRun, { task, named }: Request, resumed: boolean): number {
  const messageId = task.type === 'run' ? task.messageId : run.state.messageId;
  const unattended = task.type === 'run' && task.unattended === true;
  run.publish({ type: 'start', sessionId: run.sessionId, resumed, messageId, named, unattended });
  return performance.now();
}

function conclude(run: ActiveRun, outcome: Outcome, startedAt: number): RunResult<unknown> {
  const result = toResult(run.state, outcome);
  run.publish({ type: 'end', sessionId: run.sessionId, result, durationMs: performance.now() - startedAt });
  return result;
}

class StoreSilent extends LoopwrightError {}

/** Waits for the store until the run is interrupted, and then for `graceMs` more. */
function withGrace<Value>(run: ActiveRun, work: Promise<Value>, graceMs: number): Promise<Value> {
  let cancelTimer: (() => void) | undefined;
  let giveUp: (error: Error) => void;
  const grace = {
    abort(): void {
      cancelTimer = startTimer(graceMs, () => giveUp(new StoreSilent('timeout', 'The store did not answer in time')));
    },
  };
  run.scope.add(grace);
  return new Promise<Value>((resolve, reject) => {
    giveUp = reject;
    work.then(resolve, reject);
  }).finally(() => {
    run.scope.remove(grace);
    cancelTimer?.();
  });
}
