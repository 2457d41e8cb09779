// Tasks have no ids, so an open task is followed through a round by its title.
import { hash } from '../support/hash.js';
import type { Memory } from './memory.js';
import type { Findings } from './review.js';
import { nextTask, type Task } from './task.js';

type Expected = NonNullable<Memory['expected']>;

const WORD = /\p{sc=Han}|(?:(?!\p{sc=Han})[\p{L}\p{N}])+/gu;

/** As a round begins: each open task must still be there when it ends. */
export function expectOpenTasks(memory: Memory, { layout, tasks, removedTasks, isTaskFileRead }: Findings): void {
  if (!layout.taskFile || !isTaskFileRead) return;
  memory.expected = {
    file: layout.taskFile,
    titles: [...tasks.filter(({ status }) => status !== 'done').map(({ title }) => title), ...removedTasks],
    assigned: nextTask(tasks)?.title,
    others: tasks.filter(({ status }) => status === 'done').map(({ title }) => hash(title)),
  };
}

/** As a round ends: only the tasks that it removed are still looked for, so that a person may edit the file freely. */
export function expectRemovedTasks(memory: Memory, { layout, tasks, removedTasks, isTaskFileRead }: Findings): void {
  if (!layout.taskFile || !isTaskFileRead) return;
  const others = tasks.map(({ title }) => hash(title));
  memory.expected = removedTasks.length > 0 ? { file: layout.taskFile, titles: [...removedTasks], others } : undefined;
}

/**
 * The expected titles that no task stands for. A new task stands for one if it has most of its words. The agent may
 * rewrite or split the task that it was given, so any new task stands for that one.
 */
export function missingTitles({ titles, assigned, others }: Expected, tasks: readonly Task[]): string[] {
  const present = tasks.map(({ title }) => title);
  const candidates = without(present, others, hash);
  const added = without(candidates, titles).map((title) => new Set(wordsOf(title)));
  const missing = without(titles, candidates).filter((title) => {
    const words = wordsOf(title);
    const index = added.findIndex((own) => words.filter((word) => own.has(word)).length > words.length / 2);
    if (index >= 0) added.splice(index, 1);
    return index < 0;
  });
  // Each of the other tasks that is gone may be one of the new ones, reworded.
  const reworded = others.length - (present.length - candidates.length);
  return added.length > reworded && assigned !== undefined ? without(missing, [assigned]) : missing;
}

/** The titles, less one for each of `keys`. */
function without(
  titles: readonly string[],
  keys: readonly string[],
  keyOf = (title: string): string => title,
): string[] {
  const counts = new Map<string, number>();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return titles.filter((title) => {
    const key = keyOf(title);
    const count = counts.get(key) ?? 0;
    counts.set(key, count - 1);
    return count <= 0;
  });
}

function wordsOf(title: string): string[] {
  return title.toLowerCase().match(WORD) ?? [];
}
