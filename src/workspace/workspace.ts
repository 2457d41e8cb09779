import { dirname, join, resolve } from 'node:path';
import * as z from 'zod/mini';
import {
  describeError,
  type MessageCall,
  type RoundCondition,
  type RoundsView,
  roundCondition,
  type TriggerOptions,
} from '../index.js';
import { hash } from '../support/hash.js';
import { callback, checkOptions, identifier, timeLimit } from '../support/options.js';
import { Turns } from '../support/turns.js';
import type { Verdicts } from './checks.js';
import { removeAbandonedDrafts } from './drafts.js';
import { type Ending, endingOf, featuresPass, tasksDone, whyAllWait, whySetAside } from './endings.js';
import { exists, readText } from './files.js';
import { initWorkspace } from './init.js';
import { FEATURE_FILE, TASK_FILE } from './layout.js';
import { loadMemory, updateMemory } from './memory.js';
import { composeMessage } from './message.js';
import { keyOf, remarksFor } from './remarks.js';
import { expectOpenTasks, expectRemovedTasks } from './removed-tasks.js';
import { type Findings, type Review, type ReviewSettings, review } from './review.js';
import { countRound, outcomeOf, recordAttempt } from './set-aside.js';
import type { TaskList } from './task.js';
import { readTasks } from './tasks.js';
import type { Verify } from './verify.js';

/** Options of a `Workspace`. */
export interface WorkspaceOptions {
  /** What the project is for. Every message repeats it. */
  readonly goal?: string | undefined;
  /** The Markdown file of tasks, relative to the project's folder. Default `TASKS.md`. See `parseTasks` for its forms. */
  readonly taskFile?: string | undefined;
  /**
   * The JSON list of features, relative to the project's folder. Default `FEATURES.json`. See `parseFeatures` for its
   * forms. If only this file is named, each round takes one failing feature, in the order of its `priority`.
   */
  readonly featureFile?: string | undefined;
  /**
   * How many rounds in a row may finish no task, step or feature before their task is set aside. Default 3, and
   * `Infinity` sets none aside. A round that failed does not count. If you raise this, raise the trigger's `noProgress`.
   *
   * The task gets a note on its line, or a `setAside` field in a feature list. To try it again, delete that and resume
   * the session.
   */
  readonly setAsideAfter?: number | undefined;
  /**
   * Checks each passing feature after every round, one at a time, so a regression is caught too. A feature that fails
   * is set back to failing, and a check never promotes one. In a project with only a task file, it runs once a round as
   * soon as a task is done, for a feature with the id `project`. Without it, the agent's word is trusted.
   */
  readonly verify?: Verify | undefined;
  /** The time limit of one check. Default 120,000. */
  readonly verifyTimeoutMs?: number | undefined;
  /**
   * What ends the work under `triggerOptions()`. Default `both`: every task and every feature, which parks as
   * `all_features_pass`. A project with only a task file always parks as `no_tasks_left`.
   */
  readonly until?: 'both' | 'all_features_pass' | 'no_tasks_left' | undefined;
  /**
   * Where to keep what is remembered between rounds. Default `<dir>/.loopwright/workspace.json`, in a folder that git
   * ignores. Put it outside the project to keep it from the agent.
   */
  readonly stateFile?: string | undefined;
}

/** The options by which a workspace drives a trigger. */
export interface WorkspaceTriggerOptions extends Pick<TriggerOptions, 'hookTimeoutMs'> {
  /** The workspace's `message`. */
  readonly defaultMessage: (call: MessageCall) => Promise<string>;
  /**
   * The `until` option, `needsUser()`, `tasksSetAside()`, and a condition that parks a session as `superseded` once
   * another has been sent the project's message. To add limits, spread this into your own list.
   */
  readonly stopWhen: readonly RoundCondition[];
  /** Rejects a `DONE` while work is left. */
  readonly verify: (view: RoundsView) => Promise<true | string>;
  /** Makes a round count as progress only if it changed the task file or the feature list, or began a task. */
  readonly fingerprint: () => Promise<string>;
  /** For `driveLoop`: a run that ends as `stuck` or `error_threshold` is a round without progress, and not a failed one. */
  readonly outcomeOf: typeof outcomeOf;
}

/** How far the work is. Each task is in one of the three counts. */
export interface WorkspaceStatus extends Review {
  /** All the work that `until` asks for is done and has passed its checks. */
  readonly finished: boolean;
  /** `open` includes the tasks that wait for the user. */
  readonly counts: { readonly done: number; readonly open: number; readonly setAside: number };
}

type Moment = Partial<Pick<RoundsView, 'agentId' | 'sessionId' | 'last' | 'signal'>>;

const optionsSchema = z.strictObject({
  goal: z.optional(z.string()),
  taskFile: z.optional(identifier),
  featureFile: z.optional(identifier),
  setAsideAfter: z._default(z.union([z.int().check(z.minimum(1)), z.literal(Infinity)]), 3),
  verify: z.optional(callback),
  verifyTimeoutMs: z._default(timeLimit, 120_000),
  until: z._default(z.enum(['both', 'all_features_pass', 'no_tasks_left']), 'both'),
  stateFile: z.optional(identifier),
});

/**
 * A project folder in which an agent that forgets everything between rounds finds its next task. Use one `Workspace`
 * for a folder. What it remembers survives a restart. Its files must be UTF-8, and at most 4 MiB each.
 *
 * A project gets no new files if you name a `taskFile` or `featureFile`, or if it has a `TASKS.md` and neither a
 * `FEATURES.json` nor a `WORK.md`. In any other folder, `initWorkspace` is called before the first message. Until such a
 * project has a feature, the message asks for the set-up: `init.sh`, the features, the tasks and the first commit.
 *
 * The project belongs to the session that was last sent its message. An earlier session finishes its round and parks.
 * A user's message, or `resume`, takes the project back.
 */
export class Workspace {
  /** An absolute path. */
  readonly dir: string;
  readonly #settings: ReviewSettings & z.output<typeof optionsSchema>;
  /** By round, so that its checks run once. The task file's digest shows that a round which paused has done more. */
  readonly #verdicts = new WeakMap<object, { readonly tasks: string; readonly verdicts: Verdicts }>();
  /** Conditions that are asked together share one review. */
  readonly #underWay = new WeakMap<object, Promise<Findings>>();
  /** A round has several reviews, and the task file seldom changes in between. */
  #parsed: { readonly text: string; readonly list: TaskList } | undefined;
  readonly #turns = new Turns();
  #clearedUp: Promise<unknown> | undefined;

  constructor(dir: string, options: WorkspaceOptions = {}) {
    this.dir = resolve(checkOptions('Workspace: dir', identifier, dir));
    const checked = checkOptions('Workspace', optionsSchema, options);
    this.#settings = {
      ...checked,
      verify: options.verify,
      dir: this.dir,
      stateFile: resolve(checked.stateFile ?? join(dir, '.loopwright', 'workspace.json')),
      ownsFolder: checked.stateFile === undefined,
      readTasks: (text) => {
        if (this.#parsed?.text !== text) this.#parsed = { text, list: readTasks(text) };
        return this.#parsed.list;
      },
    };
  }

  /** Everything a trigger needs to work through this project. It also rejects a `DONE` that the files do not bear out. */
  triggerOptions(): WorkspaceTriggerOptions {
    const finishedAs = (name: Ending[0]): RoundCondition =>
      this.#condition(name, (state) => {
        const [reason, detail] = endingOf(state, this.#settings.until);
        return reason === name && detail;
      });
    return {
      defaultMessage: this.message,
      stopWhen: [
        finishedAs('all_features_pass'),
        finishedAs('no_tasks_left'),
        this.needsUser(),
        this.tasksSetAside(),
        roundCondition('superseded', (view) => this.#superseded(view).catch(() => false)),
      ],
      verify: async (view) => (await this.status(view)).finished || 'You said you were done, but work is left.',
      fingerprint: async () => {
        const { taskFile = TASK_FILE, featureFile = FEATURE_FILE, stateFile } = this.#settings;
        // A task's first round counts as progress, so that each task has its rounds before the session is parked.
        return `${await this.#digest(taskFile, featureFile)} ${(await loadMemory(stateFile)).attempt?.title}`;
      },
      outcomeOf,
      // Each check has a limit of its own, and a project may have any number of them.
      hookTimeoutMs: Infinity,
    };
  }

  /**
   * A trigger's message function. It names the task in progress, or else the most urgent pending one. If no task is ready
   * and features fail, it asks for tasks for them.
   *
   * It also reports an unreadable file, a deleted feature or a failed check, until that is put right. It reports a
   * reworded feature once, and likewise a round that left `PROGRESS.md` untouched in a project that has a `WORK.md`.
   */
  readonly message = async (call: MessageCall): Promise<string> => {
    const { taskFile, featureFile, stateFile, goal } = this.#settings;
    const isFirst = !(await loadMemory(stateFile)).sent;
    for (const name of isFirst ? [taskFile, featureFile] : []) {
      if (name && !(await exists(resolve(this.dir, name)))) throw new Error(`There is no ${name} in ${this.dir}`);
    }
    let state = await this.#review(call);
    const { isScaffolded } = state.layout;
    if (isScaffolded && (isFirst || state.needsSetup) && (await initWorkspace(this.dir)).created.length > 0) {
      state = await this.#review(call);
    }
    const progress = await this.#digest('PROGRESS.md');
    const remarks = await this.#inTurn(() =>
      updateMemory(this.#settings, (memory) => {
        recordAttempt(memory, state, call.round);
        expectOpenTasks(memory, state);
        return remarksFor(call, memory, state, progress);
      }),
    );
    return composeMessage(this.dir, goal, state, remarks);
  };

  /** Reviews the project, and says whether all its work is done. */
  async status(moment: Moment = {}): Promise<WorkspaceStatus> {
    const state = await this.#review(moment);
    const done = state.tasks.filter(({ status }) => status === 'done').length;
    const setAside = state.tasks.filter((task) => task.setAside).length;
    const counts = { done, open: state.tasks.length - done - setAside, setAside };
    return { ...publicPart(state), finished: Boolean(endingOf(state, this.#settings.until)[1]), counts };
  }

  /** Parks once there are features, all pass, and none was deleted. */
  allFeaturesPass(): RoundCondition<'all_features_pass'> {
    return this.#condition('all_features_pass', featuresPass);
  }

  /** Parks once there are tasks, all are done, and none was removed. */
  noTasksLeft(): RoundCondition<'no_tasks_left'> {
    return this.#condition('no_tasks_left', tasksDone);
  }

  /** Parks once no task is ready, and those left wait for the user or were removed during a round. */
  needsUser(): RoundCondition<'needs_user'> {
    return this.#condition('needs_user', whyAllWait);
  }

  /** Parks once no task is ready and one is set aside, or when three in a row have been set aside. */
  tasksSetAside(): RoundCondition<'tasks_set_aside'> {
    return this.#condition('tasks_set_aside', whySetAside);
  }

  /** Reads the project, runs `verify`, and sets the features that fail it back to failing. */
  async review(moment: Moment = {}): Promise<Review> {
    return publicPart(await this.#review(moment));
  }

  /** Accepts that a feature was removed on purpose. Resolves to whether it was known. */
  forgetFeature(id: string): Promise<boolean> {
    return this.#inTurn(() =>
      updateMemory(this.#settings, (memory) => {
        const known = memory.features.length;
        memory.features = memory.features.filter((feature) => feature.id !== id);
        return memory.features.length < known;
      }),
    );
  }

  /** Accepts that the tasks in `removedTasks`, and the features that were deleted, were removed on purpose. */
  acceptRemovals(): Promise<void> {
    return this.#inTurn(async () => {
      const state = await review({ ...this.#settings, verify: undefined }, new Map(), new AbortController().signal);
      await updateMemory(this.#settings, (memory) => {
        const ids = new Set(state.features.map(({ id }) => id));
        memory.features = memory.features.filter(({ id }) => ids.has(id));
        memory.expected = undefined;
      });
    });
  }

  #review({ agentId = '', sessionId = '', last, signal = new AbortController().signal }: Moment): Promise<Findings> {
    return this.#inTurn(async () => {
      const verdicts = await this.#verdictsAfter(last);
      const state = await review(this.#settings, verdicts, signal);
      const session = keyOf({ agentId, sessionId });
      const { sent, expected } = state.memory;
      const isRoundOver = sent?.session === session && sent.round === last?.round && last.outcome !== 'paused';
      if (expected && isRoundOver) await updateMemory(this.#settings, (memory) => expectRemovedTasks(memory, state));
      const wroteNote = last && (await countRound(this.#settings, state, session, last));
      return wroteNote ? review(this.#settings, verdicts, signal) : state;
    });
  }

  async #verdictsAfter(round: object | undefined): Promise<Verdicts> {
    if (!round || !this.#settings.verify) return new Map();
    const tasks = await this.#digest(this.#settings.taskFile ?? TASK_FILE);
    const known = this.#verdicts.get(round);
    const verdicts = known?.tasks === tasks ? known.verdicts : new Map();
    this.#verdicts.set(round, { tasks, verdicts });
    return verdicts;
  }

  /** A condition that throws would park under its own name, which reads as success. The message reports the error. */
  #condition<Name extends string>(
    name: Name,
    holds: (state: Findings, view: RoundsView) => string | false,
  ): RoundCondition<Name> {
    return roundCondition(name, (view) => {
      const shared = this.#underWay.get(view) ?? this.#review(view).finally(() => this.#underWay.delete(view));
      this.#underWay.set(view, shared);
      return shared.then((state) => holds(state, view)).catch(() => false);
    });
  }

  /** Two sessions would be sent to the same task. One that a user has just written to or resumed takes over. */
  async #superseded(view: RoundsView): Promise<string | false> {
    const { superseded = [] } = await loadMemory(this.#settings.stateFile);
    return view.rounds > 0 && superseded.includes(keyOf(view)) && 'Another session has taken over the workspace';
  }

  async #digest(...names: string[]): Promise<string> {
    const texts = await Promise.all(names.map((name) => readText(resolve(this.dir, name)).catch(describeError)));
    return hash(JSON.stringify(texts));
  }

  /** Reviews may be asked for at once, and must not run the same checks or write the same file together. */
  #inTurn<Value>(work: () => Promise<Value>): Promise<Value> {
    return this.#turns.inTurn(this.dir, async () => {
      this.#clearedUp ??= this.#clearUpAfterKills();
      await this.#clearedUp;
      return work();
    });
  }

  #clearUpAfterKills(): Promise<unknown> {
    const { taskFile = TASK_FILE, featureFile = FEATURE_FILE, stateFile } = this.#settings;
    const folders = [taskFile, featureFile, stateFile].map((name) => dirname(resolve(this.dir, name)));
    return Promise.all([...new Set(folders)].map(removeAbandonedDrafts));
  }
}

function publicPart({ needsSetup, features, tasks, removedTasks, unclear, problems, failures }: Findings): Review {
  return { needsSetup, features, tasks, removedTasks, unclear, problems, failures };
}
