import { resolve } from 'node:path';
import type { Round } from '../index.js';
import { withChanges } from './features.js';
import { replaceFile } from './files.js';
import { type Memory, updateMemory } from './memory.js';
import type { Findings, ReviewSettings } from './review.js';
import { isReady, nextTask, type Task } from './task.js';

/** An agent that is stuck on one task may do the next. */
export function outcomeOf({ reason }: { readonly reason: string }): 'unfinished' | undefined {
  return reason === 'stuck' || reason === 'error_threshold' ? 'unfinished' : undefined;
}

/** Records which task a round's message names. */
export function recordAttempt(memory: Memory, state: Findings, round: number): void {
  const task = state.needsSetup ? undefined : nextTask(state.tasks);
  const earlier = memory.attempt && attempted(state, memory.attempt) === task ? memory.attempt.fruitless : 0;
  memory.attempt = task && {
    title: task.title,
    alike: readyAs(state, task.title).length,
    score: state.score,
    fruitless: earlier,
    round,
  };
  if (round === 1) memory.setAsideInARow = undefined;
}

/**
 * Counts the round that has ended, once, and sets its task aside if it was one too many. Resolves to whether the
 * files must be read again. A round that failed, as when the provider is down, says nothing about its task.
 */
export async function countRound(
  settings: ReviewSettings & { readonly setAsideAfter: number },
  state: Findings,
  session: string,
  { round, outcome }: Round,
): Promise<boolean> {
  const { attempt, sent, setAsideInARow = 0 } = state.memory;
  if (!attempt || attempt.round !== round || sent?.session !== session) return false;
  if (outcome !== 'ok' && outcome !== 'unfinished') return false;
  const madeProgress = state.score > attempt.score;
  // With no count to reset, a good round needs no write.
  if (madeProgress && attempt.fruitless === 0 && setAsideInARow === 0) return false;
  const fruitless = madeProgress ? 0 : attempt.fruitless + 1;
  const task = fruitless >= settings.setAsideAfter ? attempted(state, attempt) : undefined;
  // The note comes first. After a kill in between, the round is counted again and finds its task set aside.
  const isNoted = task !== undefined && (await writeNote(settings.dir, state, task, fruitless));
  await updateMemory(settings, (memory) => {
    memory.attempt = { ...attempt, score: state.score, fruitless: isNoted ? 0 : fruitless, round: undefined };
    memory.setAsideInARow = madeProgress ? undefined : setAsideInARow + Number(isNoted);
  });
  return task !== undefined;
}

/** The ready tasks of this title, to which the agent may have added a remark. */
function readyAs({ tasks }: Findings, title: string): Task[] {
  return tasks.filter((task) => isReady(task) && `${task.title} `.startsWith(`${title} `));
}

/** The task of an attempt, if it is still ready. Once it is not, no task of a like title stands in for it. */
function attempted(state: Findings, { title, alike }: { title: string; alike: number }): Task | undefined {
  const ready = readyAs(state, title);
  return ready.length < alike ? undefined : nextTask(ready);
}

async function writeNote(
  dir: string,
  { layout, source = '', tasks, features }: Findings,
  task: Task,
  rounds: number,
): Promise<boolean> {
  const note = `set aside after ${rounds} ${rounds === 1 ? 'round' : 'rounds'} without progress; delete this note to try again`;
  const noted = (line: string): string => {
    // In a table, the note goes inside the last cell.
    const words = line.trimEnd().replace(/\|$/, '').trimEnd();
    return `${words} (${note})${line.slice(words.length)}`;
  };
  const text = layout.taskFile
    ? source
        .split(/(?<=\n|\r(?!\n))/)
        .map((line, at) => (at + 1 === task.line ? noted(line) : line))
        .join('')
    : withChanges(source, new Map([[features[tasks.indexOf(task)]?.id ?? '', { setAside: note }]]));
  return replaceFile(resolve(dir, layout.taskFile ?? layout.featureFile), text, source);
}
