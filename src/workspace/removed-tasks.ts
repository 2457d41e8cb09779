// Tasks have no ids, so an open task is followed through a round by its title.
import type { Memory } from './memory.js';
import type { Findings } from './review.js';
import { nextTask, type Task } from './task.js';
import { originsOf } from './title-origins.js';

type Expected = NonNullable<Memory['expected']>;

/** As a round begins: each open task must still be there when it ends. */
export function expectOpenTasks(memory: Memory, { layout, tasks, removedTasks, isTaskFileRead }: Findings): void {
  if (!layout.taskFile || !isTaskFileRead) return;
  memory.expected = {
    file: layout.taskFile,
    titles: [...tasks.filter(({ status }) => status !== 'done').map(({ title }) => title), ...removedTasks],
    assigned: nextTask(tasks)?.title,
    others: tasks.filter(({ status }) => status === 'done').map(({ title }) => title),
  };
}

/** As a round ends: only the tasks that it removed are still looked for, so that a person may edit the file freely. */
export function expectRemovedTasks(memory: Memory, { layout, tasks, removedTasks, isTaskFileRead }: Findings): void {
  if (!layout.taskFile || !isTaskFileRead) return;
  const others = tasks.map(({ title }) => title);
  memory.expected = removedTasks.length > 0 ? { file: layout.taskFile, titles: [...removedTasks], others } : undefined;
}

/**
 * The expected titles that no task stands for. A new task stands for the earlier one that it most resembles. The agent
 * may rewrite or split the task that it was given, so any other new task stands for that one.
 */
export function missingTitles({ titles, assigned, others }: Expected, tasks: readonly Task[]): string[] {
  const present = tasks.map(({ title }) => title);
  const candidates = without(present, others);
  const lost = without(titles, candidates);
  if (lost.length === 0) return [];
  const cleared = without(others, present);
  const added = without(candidates, titles);
  const origins = originsOf(added, { cleared, lost, kept: without(present, added) });
  const missing = without(lost, without(origins, cleared));
  // Each finished task that is gone may be one of the new ones, reworded past knowing.
  const hasSpare = added.length > cleared.length + lost.length - missing.length;
  return hasSpare && assigned !== undefined ? without(missing, [assigned]) : missing;
}

/** The titles, less one for each of `removed`. */
function without(titles: readonly string[], removed: readonly string[]): string[] {
  const counts = new Map<string, number>();
  for (const title of removed) counts.set(title, (counts.get(title) ?? 0) + 1);
  return titles.filter((title) => {
    const count = counts.get(title) ?? 0;
    counts.set(title, count - 1);
    return count <= 0;
  });
}
