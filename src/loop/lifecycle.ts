import { childKeys, sessionKey } from '../journal/keys.js';
import { SessionState } from '../journal/session-state.js';
import { dueWork } from '../sessions/due.js';
import { deleteKeys } from '../sessions/removal.js';
import { hasCode } from '../support/errors.js';
import { shortRandomId } from '../support/random-id.js';
import { ActiveRun } from './active-run.js';
import { recordedOutcome } from './answer.js';
import { childUsageFacts, closeOpenCalls } from './closing.js';
import type { LoopCore } from './core.js';
import { StoreTimeout, WRITE_GRACE_MS, withGrace } from './grace.js';
import { iterate } from './iterate.js';
import { type Opened, Opening, type Unopened } from './opening.js';
import { takeSteering } from './posts.js';
import { failed, isLost, type Outcome, type RunResult, stopped, storeFailure, toResult } from './result.js';
import { RunConditions } from './run-conditions.js';
import type { Request } from './task.js';
import { tell } from './tell.js';

const MISUSE = ['unknown_session', 'wrong_agent', 'invalid_option'] as const;
const BEGUN: Opened = { type: 'opened', events: [] };

/**
 * Takes one request from its turn to its result: open the session, iterate, record the ending. It rejects only for
 * misuse, and resolves to nothing only if the task was to do what is due, and nothing was.
 */
export async function perform(
  run: ActiveRun,
  request: Request,
  hasTurn?: true,
): Promise<RunResult<unknown> | undefined> {
  const { turns, liveness } = run.loop.journals;
  let opening: Opening | undefined;
  const turn = hasTurn ? undefined : turns.take(run.sessionId, run.named ? () => void opening?.release() : undefined);
  try {
    let opened: Opened | Unopened;
    try {
      // Even with nothing to wait for, the caller gets to add listeners before the first event.
      await (turn?.ready && run.scope.race(turn.ready));
      do {
        if (opening) await performDue(run, request);
        opening = run.durable ? new Opening(run, request) : undefined;
        if (opening) run.clock.start(0);
        opened = opening ? await opening.open() : BEGUN;
        if (opened.type !== 'opened') opening?.remember();
      } while (opened.type === 'after-due');
    } catch (error) {
      if (!run.scope.aborted && MISUSE.some((code) => hasCode(error, code))) throw error;
      return endUnopened(run, request, run.scope.aborted ? notRecorded(run.interruption, error) : storeFailure(error));
    }
    if (opened.type === 'result') {
      return toResult(run.state, await recordedOutcome(run, opened.ending).catch(() => run.interruption));
    }
    if (opened.type !== 'opened') return undefined;

    const startedAt = performance.now();
    let outcome = begin(run, request, opened);
    try {
      outcome ??= await iterate(run);
    } catch (error) {
      if (!run.scope.aborted) throw error;
      outcome = run.interruption;
    }
    return conclude(run, await recordEnding(run, opening, outcome), startedAt);
  } finally {
    run.close();
    if (opening) void opening.release();
    if (turn) turns.release(run.sessionId, turn);
    if (run.durable && !run.parent) liveness.announce(run.sessionId);
  }
}

/** Resumes a session, and goes on while posts are due. Resolves to the result of the run that it continued, or else the last. */
export async function resumeWithPosts(loop: LoopCore, request: Request): Promise<RunResult<unknown>> {
  let continued = false;
  let run = new ActiveRun(loop, request, (event) => {
    continued ||= event.type === 'start' && event.resumed && !event.path;
    loop.publish(event);
  });
  const first = (await perform(run, request)) as RunResult<unknown>;
  if (request.task.type !== 'resume' || request.task.messageId !== undefined) return first;

  const next: Request = { ...request, task: { type: 'due' } };
  let last = first;
  while (!isLost(last) && !request.signal?.aborted && dueWork(run)?.posted) {
    run = new ActiveRun(loop, next);
    const result = await perform(run, next);
    if (!result) break;
    last = result;
  }
  return continued ? first : last;
}

/** Does the session's due work in a run of its own, within the turn of `run`. Throws if `run` cannot follow it. */
async function performDue(run: ActiveRun, { sessionId, context }: Request): Promise<void> {
  run.scope.throwIfAborted();
  run.clock.stop();
  const request: Request = { task: { type: 'due' }, sessionId, named: true, context, signal: run.scope };
  const result = await perform(new ActiveRun(run.loop, request), request, true);
  if (result?.status === 'failed' && result.reason === 'store_error') throw result.error;
}

/** Sets a run to work once its session is open. Returns an outcome if it is not to go on. */
function begin(run: ActiveRun, request: Request, { claimed, events, snapshots }: Opened): Outcome | undefined {
  const { sessionId, state } = run;
  const { config } = run.loop;
  const { task, named } = request;
  run.clock.start(state.run.elapsedMs);
  if (!run.durable) state.epoch = shortRandomId();
  if (!claimed) {
    run.conditions = new RunConditions(run);
    // A replayed run begins in the middle.
    if (state.run.iterations > 0) run.conditions.catchUp();
  }
  run.journal.open(snapshots);
  if (!run.durable && task.type === 'run') {
    run.record({ ...task, agent: config.agent, unchecked: config.hooks.beforeRun.length > 0 || undefined });
  }
  // The agent that had the session is no longer among the loop's handoffs.
  if (state.active && run.config === config) run.record({ type: 'handoff' });

  const { messageId, number } = state.run;
  const unattended = !claimed && state.userRun !== number;
  const handedTo = state.active?.name;
  run.publish({ type: 'start', sessionId, resumed: claimed !== undefined, messageId, named, unattended, handedTo });
  for (const event of events) run.publish(event);
  if (run.durable) run.journal.onWritten(state.length);
  run.open = true;
  if (run.children) for (const fact of childUsageFacts(run)) run.record(fact);

  const { crashes } = state.run;
  if (claimed && !claimed.ending && crashes > config.maxCrashes && !run.scope.aborted) {
    return failed('crash_loop', new Error(`The run was left unfinished ${crashes} times without progress`));
  }
  if (claimed?.ending?.status === 'failed' && !state.unchecked && state.prompt.messages.at(-1)?.role === 'assistant') {
    tell(run, 'retry', 'That attempt failed. Please try again.');
  }
  request.onOpen?.();
  return undefined;
}

async function recordEnding(run: ActiveRun, opening: Opening | undefined, reached: Outcome): Promise<Outcome> {
  const { requestedEnding } = run;
  const overruled = reached.ending.status === 'paused' && requestedEnding?.status === 'stopped';
  const outcome: Outcome = overruled ? { ending: requestedEnding } : reached;
  const { ending } = outcome;

  run.open = false;
  if (ending.status !== 'paused') closeOpenCalls(run, `the run ended (${ending.reason})`);
  // What the user said before a stop must not begin a run after it.
  if (run.state.run.stopped) takeSteering(run);
  const interrupted = outcome.interrupted || ending === requestedEnding || undefined;
  run.record({ type: 'end', ending, interrupted });
  if (!run.durable && ending.status !== 'paused')
    return run.journal.hasStoredSome ? deleteStored(run, outcome) : outcome;

  const finish = async (): Promise<void> => {
    await run.journal.flush().finally(() => opening?.release());
    run.journal.close();
    if (!isLost(ending)) opening?.remember();
  };
  try {
    await withGrace(run.scope, finish(), WRITE_GRACE_MS);
    return outcome;
  } catch (error) {
    if (isLost(ending)) return outcome;
    return error instanceof StoreTimeout && ending.status === 'stopped'
      ? notRecorded(outcome, error)
      : storeFailure(error);
  }
}

function notRecorded(outcome: Outcome, error: unknown): Outcome {
  const { ending } = outcome;
  if (ending.status !== 'stopped' || !(error instanceof StoreTimeout)) return outcome;
  return stopped({ ...ending, detail: `${ending.detail}. The store did not answer, so this may not be recorded` });
}

/** Of a session that is not kept, nothing stays in the store. */
async function deleteStored({ loop: { journals }, sessionId }: ActiveRun, outcome: Outcome): Promise<Outcome> {
  await deleteKeys(journals, childKeys(journals.store, sessionId));
  await deleteKeys(journals, [sessionKey(sessionId)]);
  return outcome;
}

/** The result of a run that never reached its journal. Its history holds only what the caller passed. */
export function endUnopened(run: ActiveRun, { task, named, sessionId }: Request, outcome: Outcome): RunResult<unknown> {
  const message = task.type === 'run' ? task : undefined;
  const unattended = message?.unattended === true;
  run.state = new SessionState(sessionId);
  if (message) run.state.apply({ ...message, unchecked: run.config.hooks.beforeRun.length > 0 }, 0);
  run.publish({ type: 'start', sessionId, resumed: !message, messageId: message?.messageId, named, unattended });
  return conclude(run, outcome, performance.now());
}

function conclude(run: ActiveRun, outcome: Outcome, startedAt: number): RunResult<unknown> {
  const result = toResult(run.state, outcome);
  run.publish({ type: 'end', sessionId: run.sessionId, result, durationMs: performance.now() - startedAt });
  return result;
}
