// Tasks have no ids, so an open task is followed through a round by its title.
import type { Memory } from './memory.js';
import type { Findings } from './review.js';
import { nextTask, type Task } from './task.js';

type Expected = NonNullable<Memory['expected']>;

interface Title {
  readonly words: readonly string[];
  readonly wordSet: ReadonlySet<string>;
}

interface NewTask extends Title {
  /** How close it is to the closest expected title that is gone, and at least 1. */
  readonly closestToLost: number;
}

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
  const added = without(candidates, titles).map((title): NewTask => {
    const words = wordsOf(title);
    const task = { words, wordSet: new Set(words) };
    return { ...task, closestToLost: lostWords.reduce((most, old) => Math.max(most, closeness(old, task)), 1) };
  });
  /** Uses up the first new task that stands for this title, and says whether there was one. */
  const take = (title: string, standsFor: (old: string[], task: NewTask) => boolean): boolean => {
    const old = wordsOf(title);
    const index = added.findIndex((task) => standsFor(old, task));
    if (index >= 0) added.splice(index, 1);
    return index >= 0;
  };
  // Each of the other tasks that is gone may be one of the new ones, reworded: a little, or past knowing.
  const gone = without(others, present);
  const rewritten = gone.filter((title) => !take(title, (old, task) => closeness(old, task) >= task.closestToLost));
  const missing = lost.filter((title) => !take(title, (old, task) => wordsKept(old, task) > 0));
  return added.length > rewritten.length && assigned !== undefined ? without(missing, [assigned]) : missing;
}

/** How many of an old title's words a new one has, less how many it lacks. */
function wordsKept(old: readonly string[], { wordSet }: Title): number {
  return 2 * old.filter((word) => wordSet.has(word)).length - old.length;
}

/** Ranks the old titles that a new one may stand for. One that was only added to, or cut short, comes first. */
function closeness(old: readonly string[], title: Title): number {
  const { words } = title;
  const shared = Math.min(old.length, words.length);
  const beginsAlike = shared > 0 && old.every((word, index) => index >= shared || word === words[index]);
  return beginsAlike ? words.length + shared : wordsKept(old, title);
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
