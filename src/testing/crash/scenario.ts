import { ExecutionLoop } from '../../execution-loop.js';
import type { PendingCall } from '../../journal/ending.js';
import type { JournalEntry } from '../../journal/entry.js';
import type { LoopOptions } from '../../loop/options.js';
import type { RunResult } from '../../loop/result.js';
import type { RunInput } from '../../sessions/message.js';
import { type Decision, ifNotPending } from '../../sessions/posting.js';
import { misuse } from '../../support/options.js';
import { printable } from '../../support/text.js';
import type { Resolution } from '../../tool/wait.js';
import { type Crash, CrashingStore, type CrashPoint } from './crashing-store.js';
import { SharedModels } from './shared-models.js';
import { type AnyLoop, SimulatedProcess, type Start } from './simulated-process.js';

/** An agent for `crashTest`, and the world around it. Whatever `agent` and `context` create is lost in the crash. */
export type CrashScenario<Context = unknown, Output = string> = ScenarioFields<Context, Output> &
  (undefined extends Context ? unknown : { readonly context: () => NoInfer<Context> });

interface ScenarioFields<Context, Output> {
  /**
   * Makes the loop's options, anew for each process. `store` is replaced. The first process's models, and those of its
   * subagents, also serve the process after the crash. If `beforeModel` chooses a model, or a judge has one, create it
   * outside this function.
   */
  readonly agent: () => LoopOptions<Context, Output>;
  /** The user's messages. Each starts a run, in one session. */
  readonly messages: readonly RunInput[];
  /**
   * What the agent has done to the world, as JSON, maps and sets. It is read once, at the end. Leave out times and
   * random values. Idempotency keys may stay.
   */
  readonly world: () => unknown;
  /** Makes each process's `context`. It is required once a tool or a hook declares a type for it. */
  readonly context?: (() => NoInfer<Context>) | undefined;
  /** Adds your listeners to each process's loop. They hear nothing after the crash. */
  readonly listen?: ((loop: ExecutionLoop<NoInfer<Context>, NoInfer<Output>, string>) => void) | undefined;
  /**
   * Decides on a call that needs approval: `true`, `false`, `{ deny }` or `{ input }`. With `undefined`, nobody
   * decides. If the crash cuts off a decision, the next process sends it again. Default: every call is approved.
   */
  readonly approve?: ((call: PendingCall) => Decision | undefined) | undefined;
  /**
   * Gives the result of a call that waits: `{ output }`, `{ error }`, or `undefined` for none. When no waiting call
   * gets an answer, the first one to expire does so at once, so a long sleep costs the test no time. If none can
   * expire, the paused run is that message's result. A scenario that would wait for ever is refused unless it has this
   * function.
   */
  readonly resolve?: ((call: PendingCall) => Resolution | undefined) | undefined;
  /** The names of tools whose output may differ from run to run, such as a clock. */
  readonly volatile?: readonly string[] | undefined;
  /**
   * Your own assertions, made at the end of every run of the scenario. `unknown` lists the calls that the crash left in
   * doubt.
   */
  readonly check?:
    | ((outcome: {
        readonly results: readonly RunResult<NoInfer<Output>>[];
        readonly unknown: readonly PendingCall[];
      }) => unknown)
    | undefined;
}

/** A scenario, played to its end. */
export interface ScenarioRun {
  readonly scenario: Scenario;
  readonly results: RunResult<unknown>[];
  /** The session's journal and its subagents', by id. */
  readonly journals: ReadonlyMap<string, readonly JournalEntry[]>;
  readonly starts: readonly Start[];
  /** Absent if it never got as far as the write at which it was to die. */
  readonly crash: Crash | undefined;
}

export type Scenario = CrashScenario<unknown, unknown>;

/** A decision or a result that has been given, and has yet to be acknowledged. */
type UnsentPost = (sessions: AnyLoop['sessions']) => Promise<void>;

export const SESSION = 'crash-test';

/** Plays a scenario, with one crash at `point`. */
export async function runScenario(scenario: Scenario, point?: CrashPoint): Promise<ScenarioRun> {
  const models = new SharedModels();
  const store = new CrashingStore(point, models);
  const results: RunResult<unknown>[] = [];
  const starts: Start[] = [];
  const unsent: UnsentPost[] = [];

  for (let number = 0; results.length < scenario.messages.length; number++) {
    const process = new SimulatedProcess(number, starts, models);
    const options = scenario.agent();
    if (options instanceof ExecutionLoop) {
      throw misuse('crashTest', "agent: expected it to return a loop's options, not a loop");
    }
    const loop = process.createLoop({ ...options, store: store.viewFor(process) }, SESSION);
    scenario.listen?.(loop);
    const context = scenario.context?.();

    const send = async (): Promise<void> => {
      for (; unsent[0]; unsent.shift()) await unsent[0](loop.sessions).catch(ifNotPending);
    };
    const deliver = async (message: RunInput): Promise<RunResult<unknown>> => {
      await send();
      let result = await loop.run(message, { sessionId: SESSION, messageId: `${results.length}`, context });
      while (process.alive && result.status === 'paused' && 'pending' in result) {
        unsent.push(...answersTo(result, scenario));
        if (unsent.length > 0) await send();
        else if (result.resumeAt === undefined) break;
        else for (const sessionId of await store.expire(result.resumeAt)) loop.core.journals.forget(sessionId);
        result = await loop.resume(SESSION, { context });
      }
      return result;
    };

    try {
      // Like a queue, it delivers a message again until it has the result. The id makes that resume the run.
      for (const message of scenario.messages.slice(results.length)) {
        const result = await deliver(message);
        process.throwIfDead();
        results.push(result);
      }
    } catch (error) {
      if (process.alive) throw error;
    }
    await process.settle();
  }
  return { scenario, results, starts, crash: store.crash, journals: await store.journals() };
}

function answersTo(
  pause: Extract<RunResult<unknown>, { pending: unknown }>,
  { approve, resolve }: Scenario,
): UnsentPost[] {
  const answers = pause.pending.flatMap((call): UnsentPost[] => {
    if (pause.reason === 'approval' && !pause.waiting?.includes(call.callId)) {
      const decision = approve ? approve(call) : true;
      return decision === undefined ? [] : [(sessions) => sessions.decide(SESSION, call.callId, decision)];
    }
    const resolution = resolve?.(call);
    return resolution === undefined ? [] : [(sessions) => sessions.resolve(SESSION, call.callId, resolution)];
  });
  if (answers.length === 0 && pause.reason === 'waiting' && pause.resumeAt === undefined && !resolve) {
    throw misuse(
      'crashTest',
      `resolve: it is needed, since ${printable(pause.pending[0]?.name ?? '')} waits for a result`,
    );
  }
  return answers;
}
