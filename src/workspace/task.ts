/** One task of the task file. */
export interface Task {
  /** The item's first line, without its bullet and checkbox. */
  readonly title: string;
  /** Counts from 1. For a feature that serves as a task, its place in the list. */
  readonly line: number;
  /** A ticked task with an unticked step is in progress. */
  readonly status: 'pending' | 'in-progress' | 'done';
  /** 0 is the most urgent. A task with no mark has 2. */
  readonly priority: number;
  /** It waits for the user, so the agent is not sent to it. */
  readonly needsUser: boolean;
  /** It is unfinished and has a "(set aside …)" note, so the agent is not sent to it. */
  readonly setAside: boolean;
}

/** `unclear` names the lines that may be tasks, each with the cause of the doubt. */
export type TaskList = { readonly tasks: Task[]; readonly unclear: string[] };

export function isReady({ status, needsUser, setAside }: Task): boolean {
  return status !== 'done' && !needsUser && !setAside;
}

/** The task in progress, else the most urgent pending one. */
export function nextTask(tasks: readonly Task[]): Task | undefined {
  const ready = tasks.filter(isReady).sort((a, b) => a.priority - b.priority);
  return ready.find((task) => task.status === 'in-progress') ?? ready[0];
}
