import { isOver } from '../journal/ending.js';
import type { RunMessage } from '../journal/entry.js';
import { digestOf, wordsOf } from '../journal/message-index.js';
import { openCalls } from '../journal/run-state.js';
import type { SessionState } from '../journal/session-state.js';
import { dueWork, type Work } from '../sessions/due.js';
import { isRedelivery } from '../sessions/message.js';
import { unknownSession } from '../sessions/posting.js';
import { isUnderWay, isUnfinished, type SessionTree } from '../sessions/tree.js';
import { LoopwrightError } from '../support/errors.js';
import { misuse } from '../support/options.js';
import { printable } from '../support/text.js';
import { hostedTool } from '../tool/hosted-call.js';
import type { ActiveRun } from './active-run.js';
import { configOf } from './handoff.js';
import { JOB_ENDED } from './late-results.js';
import type { LoopConfig } from './options.js';
import type { Task } from './task.js';

/** What a task comes to, in a session that no live run has. */
export type Plan =
  | { readonly type: 'begin'; readonly message: RunMessage }
  /** The task's message is stored, and waits. */
  | { readonly type: 'queue'; readonly message: RunMessage }
  | {
      /**
       * `continue`: claim the latest run. `recorded`: its ending is the result. `queued`: the message still waits.
       * `after-due`: what was posted earlier goes first. `nothing`: there is no work, and no result.
       */
      readonly type: 'continue' | 'recorded' | 'queued' | 'after-due' | 'nothing';
    };

/** The number of the run that a task is about, if it names one that has begun. Throws if it cannot be carried out. */
export function namedRun(state: SessionState, task: Task): number | undefined {
  if (task.type === 'due') return undefined;
  if (task.type === 'run') isRedelivery('run', state, task);
  else if (state.length === 0) throw unknownSession(state.sessionId);
  else if (task.messageId !== undefined && !state.knows(task.messageId)) {
    throw misuse('resume', `messageId: the session has no message "${printable(task.messageId)}"`);
  }
  return state.runOf(task.messageId);
}

/** With `awaited`, the task has waited for another process to finish the latest run. */
export function planFor(run: ActiveRun, task: Task, awaited: boolean): Plan {
  const { state } = run;
  const due = dueWork(run);
  if (task.type === 'due') {
    const isStale = task.transitions !== undefined && task.transitions !== state.transitions;
    return due && !isStale && isOwnWork(run.config, run, due) ? planOf(due) : { type: 'nothing' };
  }

  const { messageId } = task;
  if (messageId !== undefined && state.posts?.messages.has(messageId)) {
    if (due?.type === 'message' && due.message.messageId === messageId) return planOf(due);
    return { type: due && isOwnWork(run.config, run, due) ? 'after-due' : 'queued' };
  }
  if (task.type === 'run' && isRestart(run, task, due)) return planFor(run, { type: 'resume' }, awaited);
  if (task.type === 'run' && !state.knows(messageId)) return planNewMessage(run, task, due);

  const takesPosts = task.type === 'resume' && messageId === undefined && !awaited;
  const goesOn = due?.type === 'continue' || (!awaited && isRetried(run, task));
  if (goesOn) checkAgent(run, task, due);
  if (goesOn) return { type: 'continue' };
  if (takesPosts && due) {
    checkAgent(run, task, due);
    return planOf(due);
  }
  return { type: state.run.number === 0 ? 'queued' : 'recorded' };
}

/**
 * Whether a message without an id is the one that began this agent's unfinished run, as when a script is started again.
 * Taken as new, it would end that run, and permit the repeat of a call whose outcome is unknown.
 */
function isRestart({ state, config }: ActiveRun, message: RunMessage, due: Work | undefined): boolean {
  const { run } = state;
  if (message.messageId !== undefined || message.unattended || run.messageId !== undefined) return false;
  if (!isUnderWay(state) || run.stopped || state.userRun !== run.number || otherAgent(config, state, due)) return false;
  return digestOf(message) === (run.digest ?? wordsOf(run.message?.role === 'user' ? run.message.content : []));
}

function planOf(work: Work): Plan {
  if (work.type === 'message') return { type: 'begin', message: work.message };
  if (work.type === 'continue') return { type: 'continue' };
  return { type: 'begin', message: JOB_ENDED };
}

function planNewMessage(run: ActiveRun, message: RunMessage, due: Work | undefined): Plan {
  const { ending } = run.state.run;
  const waits = message.unattended && ending?.status === 'paused' && ending.reason !== 'forked' && !run.parent;
  // A trigger's round gives way, and the end of a job is told in whichever run comes next.
  const isAhead =
    due?.type === 'message' ? due.message.follows === undefined : due?.type === 'continue' && (due.posted || waits);
  if (due && isAhead && !run.parent && isOwnWork(run.config, run, due)) return { type: 'after-due' };
  return { type: waits ? 'queue' : 'begin', message };
}

/** Whether the latest run goes on although nothing is due. */
function isRetried(run: ActiveRun, task: Exclude<Task, { type: 'due' }>): boolean {
  const { ending, iterations } = run.state.run;
  if (task.type === 'run') return ending?.status === 'failed' && ending.reason !== 'crash_loop' && iterations === 0;
  if (isOver(ending))
    return ending.status === 'failed' ? task.retry !== undefined : ending.status === 'stopped' && task.retry === 'any';
  if (!isUnfinished(run.state)) return false;
  const waitsForOthers = ending?.reason === 'approval' || ending?.reason === 'waiting';
  return !waitsForOthers || run.scope.aborted || run.requestedEnding?.status === 'stopped';
}

/** Throws if the work is another agent's. A subagent's is its parent's to judge. */
export function checkAgent(run: ActiveRun, task: Task, work: Work | undefined): void {
  const problem = !run.parent && !(task.type === 'resume' && task.takeOver) && otherAgent(run.config, run.state, work);
  if (!problem) return;
  const advice = 'Resume it with the loop that it belongs to, or pass takeOver: true';
  throw new LoopwrightError('wrong_agent', `The session "${printable(run.sessionId)}" ${problem}. ${advice}`);
}

/** Whether a loop may take work up unasked. Of two loops without names, one that shares no tool is another agent. */
export function isOwnWork(config: LoopConfig, { state }: SessionTree, work: Work): boolean {
  if (otherAgent(config, state, work)) return false;
  const { name, tools = [] } = state.agent ?? {};
  const isNamed = name !== undefined || (work.type === 'message' && work.message.route?.name !== undefined);
  return isNamed || work.stops || tools.length === 0 || tools.some((tool) => config.tools.has(tool.name));
}

function otherAgent(
  config: LoopConfig,
  { agent, active, run }: SessionState,
  work: Work | undefined,
): string | undefined {
  const name = (work?.type === 'message' ? work.message.route?.name : undefined) ?? agent?.name;
  if (name !== undefined && name !== config.agent.name) return `belongs to the agent "${printable(name)}"`;
  if (work && (work.type !== 'continue' || work.stops)) return undefined;
  if (!configOf(config, active))
    return `was handed to "${printable(active?.name ?? '')}", which is not among this loop's handoffs`;
  if (name !== undefined || active) return undefined;
  const lacking = openCalls(run).find(({ part, approval }) => {
    const wasKnown = approval !== undefined || agent?.tools.some((tool) => tool.name === part.name);
    return wasKnown && !config.tools.has(part.name) && !hostedTool(part);
  });
  return lacking && `has a call to "${printable(lacking.part.name)}", a tool that this loop lacks`;
}
