// Tasks have no ids, so an open task is followed through a round by its title.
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
 * The expected titles that no task stands for. A new task stands for one if it has most of its words. The agent may
 * rewrite or split the task that it was given, so any new task stands for that one.
 */
export function missingTitles({ titles, assigned, others }: Expected, tasks: readonly Task[]): string[] {
  const present = tasks.map(({ title }) => title);
  const candidates = without(present, others);
  const lost = without(titles, candidates);
  const lostWords = lost.map(wordsOf);
  const added = without(candidates, titles).map((title) => {
    const words = new Set(wordsOf(title));
    return { words, bestForLost: lostWords.reduce((best, own) => Math.max(best, likeness(own, words)), 0) };
  });
  /** Uses up the first new task that stands for this title, and says whether there was one. */
  const take = (title: string, isExpected: boolean): boolean => {
    const own = wordsOf(title);
    const index = added.findIndex(
      ({ words, bestForLost }) => likeness(own, words) >= Math.max(1, isExpected ? 0 : bestForLost),
    );
    if (index >= 0) added.splice(index, 1);
    return index >= 0;
  };
  // Each of the other tasks that is gone may be one of the new ones, reworded: a little, or past knowing.
  const rewritten = without(others, present).filter((title) => !take(title, false));
  const missing = lost.filter((title) => !take(title, true));
  return added.length > rewritten.length && assigned !== undefined ? without(missing, [assigned]) : missing;
}

/** How many of a title's words are among `words`, less how many are not. */
function likeness(own: readonly string[], words: ReadonlySet<string>): number {
  return 2 * own.filter((word) => words.has(word)).length - own.length;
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

function wordsOf(title: string): string[] {
  return title.toLowerCase().match(WORD) ?? [];
}
