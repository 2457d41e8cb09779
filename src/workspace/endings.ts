// Each function gives the reason why the rounds may end, or `false`.
import type { RoundsView } from '../index.js';
import { printable } from '../support/text.js';
import type { Findings } from './review.js';
import { isReady, type Task } from './task.js';

/** The reason under which finished work parks, and its detail if the work is finished. */
export type Ending = readonly ['all_features_pass' | 'no_tasks_left', string | false];

/** After this many, the fault is more likely the agent's than the tasks'. */
const MAX_SET_ASIDE_IN_A_ROW = 3;

export function endingOf(state: Findings, until: Ending[0] | 'both'): Ending {
  const hasOnlyTasks = state.features.length === 0 && !state.layout.isScaffolded;
  if (until === 'no_tasks_left' || hasOnlyTasks) return ['no_tasks_left', tasksDone(state)];
  return ['all_features_pass', (until === 'all_features_pass' || tasksDone(state)) && featuresPass(state)];
}

export function featuresPass({ features, problems }: Findings): string | false {
  const holds = problems.length === 0 && features.length > 0 && features.every(({ status }) => status === 'passing');
  return holds && `Every feature passes (${features.length})`;
}

export function tasksDone(state: Findings): string | false {
  const { tasks, removedTasks, features, problems, failures, needsSetup, memory } = state;
  if (removedTasks.length > 0) return false;
  if (problems.length > 0 || tasks.length === 0 || tasks.some(({ status }) => status !== 'done')) return false;
  if (features.length === 0 && failures.length > 0) return false;
  // A host with a message of its own may use TASKS.md alone. Once set-up was asked for, it has to be finished.
  return !(needsSetup && memory.sent) && `Every task is done (${tasks.length})`;
}

export function whyAllWait(state: Findings): string | false {
  const { removedTasks, features, failures } = state;
  const held = heldTasks(state);
  if (!held || failures.length > 0 || held.some(({ setAside }) => setAside)) return false;
  // With no task left, the next message asks for tasks for the features that fail.
  const hasWork = held.length === 0 && features.some(({ status }) => status === 'failing');
  if (removedTasks.length > 0 && !hasWork) {
    const titles = removedTasks.map((title) => `"${title}"`).join(', ');
    return `Open tasks were removed during a round (${removedTasks.length}): ${printable(titles, 500)}`;
  }
  return !!held[0] && `Every open task needs the user: ${printable(held[0].title)}`;
}

export function whySetAside(state: Findings, { rounds }: RoundsView): string | false {
  const { setAsideInARow = 0 } = state.memory;
  if (rounds > 0 && setAsideInARow >= MAX_SET_ASIDE_IN_A_ROW) return `${setAsideInARow} tasks in a row were set aside`;
  const aside = heldTasks(state)?.filter(({ setAside }) => setAside) ?? [];
  const titles = aside.map(({ title }) => title).join('; ');
  return aside.length > 0 && `No task is ready. Set aside (${aside.length}): ${printable(titles, 500)}`;
}

/** The unfinished tasks, if the agent can be sent to none of them and no file needs repair. */
function heldTasks({ tasks, problems, needsSetup }: Findings): Task[] | undefined {
  const open = tasks.filter(({ status }) => status !== 'done');
  return needsSetup || problems.length > 0 || open.some(isReady) ? undefined : open;
}
