import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import * as z from 'zod';
import {
  type AgentSession,
  checkOptions,
  describeError,
  type MessageCall,
  optionKinds,
  printable,
  type RoundCondition,
  type RoundsView,
  roundCondition,
  type TriggerOptions,
} from '../index.js';
import { createFile, readText } from './files.js';
import { initWorkspace } from './init.js';
import { loadMemory, type Memory, updateMemory } from './memory.js';
import { composeMessage } from './message.js';
import { named, type Review, type ReviewSettings, review } from './review.js';
import type { Verify } from './verify.js';

/** Options of a `Workspace`. */
export interface WorkspaceOptions {
  /** What the project is for. Every message repeats it. */
  readonly goal?: string | undefined;
  /** Run for each passing feature after every round. Without it, the agent's word stands. */
  readonly verify?: Verify | undefined;
  /** The time limit of one check. Default 120,000. */
  readonly verifyTimeoutMs?: number | undefined;
  /** What ends the work under `triggerOptions()`. Default `both`, which parks as `all_features_pass`. */
  readonly until?: 'both' | 'all_features_pass' | 'no_tasks_left' | undefined;
  /** Where to keep what is remembered between rounds. Default `<dir>/.loopwright/workspace.json`. */
  readonly stateFile?: string | undefined;
}

/** The options by which a workspace drives a trigger. */
export interface WorkspaceTriggerOptions extends Pick<TriggerOptions, 'hookTimeoutMs'> {
  readonly defaultMessage: (call: MessageCall) => Promise<string>;
  readonly stopWhen: readonly RoundCondition[];
  readonly verify: (view: RoundsView) => Promise<true | string>;
  readonly fingerprint: () => Promise<string>;
}

type Moment = Partial<Pick<RoundsView, 'last' | 'signal'>>;

const MAX_SUPERSEDED = 100;

const optionsSchema = z.strictObject({
  goal: z.string().optional(),
  verify: optionKinds.callback.optional(),
  verifyTimeoutMs: optionKinds.timeLimit.default(120_000),
  until: z.enum(['both', 'all_features_pass', 'no_tasks_left']).default('both'),
  stateFile: optionKinds.identifier.optional(),
});

/** A project folder in which an agent that forgets everything between rounds finds its next task. */
export class Workspace {
  /** An absolute path. */
  readonly dir: string;
  readonly #settings: ReviewSettings & z.output<typeof optionsSchema>;
  /** The features whose check has passed since each round ended, so that a round's checks run once. */
  readonly #confirmed = new WeakMap<object, Set<string>>();
  #needsIgnoreFile: boolean;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(dir: string, options: WorkspaceOptions = {}) {
    this.dir = resolve(checkOptions('Workspace: dir', optionKinds.identifier, dir));
    const checked = checkOptions('Workspace', optionsSchema, options);
    const stateFile = resolve(checked.stateFile ?? join(dir, '.loopwright', 'workspace.json'));
    this.#settings = { ...checked, verify: options.verify, dir: this.dir, stateFile };
    this.#needsIgnoreFile = checked.stateFile === undefined;
  }

  /** Everything a trigger needs to work through this project. It also rejects a `DONE` that the files do not bear out. */
  triggerOptions(): WorkspaceTriggerOptions {
    const { until } = this.#settings;
    const finished = async (state: Review): Promise<string | false> => {
      if (until === 'no_tasks_left') return this.#tasksDone(state);
      return (until === 'all_features_pass' || (await this.#tasksDone(state))) && featuresPass(state);
    };
    return {
      defaultMessage: this.message,
      stopWhen: [
        this.#condition(until === 'both' ? 'all_features_pass' : until, finished),
        this.needsUser(),
        roundCondition('superseded', (view) => this.#superseded(view).catch(() => false)),
      ],
      verify: async (view) => {
        const state = await this.review(view);
        return Boolean((await finished(state)) || onlyWaiting(state)) || 'You said you were done, but work is left.';
      },
      fingerprint: () => this.#digest('FEATURES.json', 'TASKS.md', 'PROGRESS.md'),
      // Each check has a limit of its own, and a project may have any number of them.
      hookTimeoutMs: Infinity,
    };
  }

  /** A trigger's message function: the set-up in a new project, else the next task, with what went wrong before. */
  readonly message = async (call: MessageCall): Promise<string> => {
    let state = await this.review(call);
    const isNew = state.needsSetup || !(await loadMemory(this.#settings.stateFile)).sent;
    if (isNew && (await initWorkspace(this.dir)).created.length > 0) state = await this.review(call);
    const progress = await this.#digest('PROGRESS.md');
    const remarks = await this.#inTurn(() =>
      updateMemory(this.#settings.stateFile, (memory) => remarksFor(call, memory, state, progress)),
    );
    return composeMessage(this.dir, this.#settings.goal, state, remarks);
  };

  /** Parks once there are features, all pass, and none was deleted. */
  allFeaturesPass(): RoundCondition<'all_features_pass'> {
    return this.#condition('all_features_pass', featuresPass);
  }

  /** Parks once there are tasks, and all are done. */
  noTasksLeft(): RoundCondition<'no_tasks_left'> {
    return this.#condition('no_tasks_left', (state) => this.#tasksDone(state));
  }

  /** Parks once every open task waits for the user. */
  needsUser(): RoundCondition<'needs_user'> {
    return this.#condition('needs_user', onlyWaiting);
  }

  /** Reads the project, runs `verify`, and sets the features that fail it back to failing. */
  review({ last, signal = new AbortController().signal }: Moment = {}): Promise<Review> {
    const confirmed = (last && this.#confirmed.get(last)) ?? new Set();
    if (last) this.#confirmed.set(last, confirmed);
    return this.#inTurn(() => review(this.#settings, confirmed, signal));
  }

  /** Accepts that a feature was removed on purpose. Resolves to whether it was known. */
  forgetFeature(id: string): Promise<boolean> {
    return this.#inTurn(() =>
      updateMemory(this.#settings.stateFile, (memory) => {
        const known = memory.features.length;
        memory.features = memory.features.filter((feature) => feature.id !== id);
        return memory.features.length < known;
      }),
    );
  }

  /** A condition that throws would park under its own name, which reads as success. The message reports the error. */
  #condition<Name extends string>(
    name: Name,
    holds: (state: Review) => string | false | Promise<string | false>,
  ): RoundCondition<Name> {
    return roundCondition(name, (view) =>
      this.review(view)
        .then(holds)
        .catch(() => false),
    );
  }

  /** Two sessions would be sent to the same task. One that a user has just written to or resumed takes over. */
  async #superseded(view: RoundsView): Promise<string | false> {
    const { superseded = [] } = await loadMemory(this.#settings.stateFile);
    return view.rounds > 0 && superseded.includes(keyOf(view)) && 'Another session has taken over the workspace';
  }

  async #tasksDone({ tasks, problems, needsSetup }: Review): Promise<string | false> {
    if (problems.length > 0 || tasks.length === 0 || tasks.some(({ status }) => status !== 'done')) return false;
    // A host with a message of its own may use TASKS.md alone. Once set-up was asked for, it has to be finished.
    if (needsSetup && (await loadMemory(this.#settings.stateFile)).sent) return false;
    return `Every task is done (${tasks.length})`;
  }

  async #digest(...names: string[]): Promise<string> {
    const texts = await Promise.all(names.map((name) => readText(join(this.dir, name)).catch(describeError)));
    return createHash('sha256').update(JSON.stringify(texts)).digest('hex');
  }

  /** Conditions are asked all at once, and must not run the same checks or write the same file together. */
  #inTurn<Value>(work: () => Promise<Value>): Promise<Value> {
    const result = this.#turn.then(() => this.#keepStateOutOfGit()).then(work);
    this.#turn = result.catch(() => undefined);
    return result;
  }

  /** A committed state file would be turned back by the agent's own `git checkout`. */
  async #keepStateOutOfGit(): Promise<void> {
    if (!this.#needsIgnoreFile) return;
    const folder = dirname(this.#settings.stateFile);
    await mkdir(folder, { recursive: true });
    await createFile(join(folder, '.gitignore'), '*\n');
    this.#needsIgnoreFile = false;
  }
}

function featuresPass({ features, problems }: Review): string | false {
  const holds = problems.length === 0 && features.length > 0 && features.every(({ status }) => status === 'passing');
  return holds && `Every feature passes (${features.length})`;
}

function onlyWaiting({ tasks, problems, failures, needsSetup }: Review): string | false {
  const open = tasks.filter(({ status }) => status !== 'done');
  if (needsSetup || problems.length + failures.length > 0 || !open[0]) return false;
  return open.every(({ needsUser }) => needsUser) && `Every open task needs the user: ${printable(open[0].title)}`;
}

function keyOf({ agentId, sessionId }: AgentSession): string {
  return JSON.stringify([agentId, sessionId]);
}

/** What to say once about the round before. Records this message in `memory`. */
function remarksFor(call: MessageCall, memory: Memory, state: Review, progress: string): string[] {
  const { round, last } = call;
  const session = keyOf(call);
  const sent = memory.sent?.session === session ? memory.sent : undefined;
  if (memory.sent && !sent) {
    const others = memory.superseded?.filter((key) => key !== session) ?? [];
    memory.superseded = [...others, memory.sent.session].slice(-MAX_SUPERSEDED);
  }
  const follows = sent?.round === round - 1;
  const failed = last?.outcome === 'failed';
  // The agent has not read the remarks if their round failed, or if its message is asked for again.
  const remarks = new Set(sent?.round === round || (follows && failed) ? sent?.remarks : []);
  if (follows && !failed && sent?.progress === progress) {
    remarks.add('The last round left PROGRESS.md untouched. Record what it did, and update the file in every round.');
  }
  const descriptions = new Map(state.features.map(({ id, description }) => [id, description]));
  for (const known of memory.features) {
    const description = descriptions.get(known.id) ?? known.description;
    if (description === known.description) continue;
    remarks.add(`The feature ${named(known)} was reworded. Restore it, unless the user asked for that.`);
    known.description = description;
  }
  memory.sent = { session, round, progress, remarks: [...remarks] };
  return memory.sent.remarks;
}
