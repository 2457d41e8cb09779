import { ExecutionLoop } from '../execution-loop.js';
import type { PendingCall } from '../journal/ending.js';
import type { JournalEntry } from '../journal/entry.js';
import type { LoopOptions } from '../loop/options.js';
import type { RunResult } from '../loop/result.js';
import type { RunInput } from '../sessions/message.js';
import { type Decision, ifNotPending } from '../sessions/posting.js';
import { misuse } from '../support/options.js';
import { printable } from '../support/text.js';
import type { Resolution } from '../tool/wait.js';
import { type Crash, type CrashPoint, Disk } from './crash-disk.js';
import { type AnyLoop, Process, type Start } from './crash-process.js';
import { Provider } from './crash-provider.js';

/** One trial's agent, and the world around it. Whatever `agent` and `context` create is lost in the crash. */
export type CrashScenario<Context = unknown, Output = string> = Scene<Context, Output> &
  (undefined extends Context ? unknown : { readonly context: () => NoInfer<Context> });

interface Scene<Context, Output> {
  /**
   * The loop's options, made anew for each process. `store` is replaced. The first process's models, its subagents' too,
   * serve the whole trial, as a provider would, and a reply that was lost in the crash is given again without asking it.
   * Make a model that `beforeModel` chooses, or a judge's, outside this function.
   */
  readonly agent: () => LoopOptions<Context, Output>;
  /** The user's messages. Each starts a run, in one session. */
  readonly messages: readonly RunInput[];
  /** What the agent has done to the world, as JSON, maps and sets. It is read once, at the end. */
  readonly world: () => unknown;
  /** Makes each process's `context`. It is required once a tool or a hook declares a type for it. */
  readonly context?: (() => NoInfer<Context>) | undefined;
  /** Adds your listeners to each process's loop. They hear nothing after the crash. */
  readonly listen?: ((loop: ExecutionLoop<NoInfer<Context>, NoInfer<Output>, string>) => void) | undefined;
  /** Decides on a call that needs approval. With `undefined`, nobody does. Default: every call is approved. */
  readonly approve?: ((call: PendingCall) => Decision | undefined) | undefined;
  /** Gives the result of a call that waits for one. A call that gets none expires at once, if it ever would. */
  readonly resolve?: ((call: PendingCall) => Resolution | undefined) | undefined;
  /** Tools whose output may differ from run to run, such as a clock. */
  readonly volatile?: readonly string[] | undefined;
  /** Your own assertions, made at the end of every trial. `unknown` lists the calls that the crash left in doubt. */
  readonly check?:
    | ((trial: {
        readonly results: readonly RunResult<NoInfer<Output>>[];
        readonly unknown: readonly PendingCall[];
      }) => unknown)
    | undefined;
}

/** A scenario, played to its end. */
export interface Trial {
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
type Unsent = (sessions: AnyLoop['sessions']) => Promise<void>;

export const SESSION = 'crash-test';

/** Plays a scenario, with one crash at `point`. */
export async function playTrial(scenario: Scenario, point?: CrashPoint): Promise<Trial> {
  const provider = new Provider();
  const disk = new Disk(point, provider);
  const results: RunResult<unknown>[] = [];
  const starts: Start[] = [];
  const unsent: Unsent[] = [];

  for (let number = 0; results.length < scenario.messages.length; number++) {
    const process = new Process(number, starts, provider);
    const options = scenario.agent();
    if (options instanceof ExecutionLoop) {
      throw misuse('crashTest', "agent: expected it to return a loop's options, not a loop");
    }
    const loop = process.boot({ ...options, store: disk.storeOf(process) }, SESSION);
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
        else for (const sessionId of await disk.expire(result.resumeAt)) loop.core.journals.forget(sessionId);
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
  return { scenario, results, starts, crash: disk.crash, journals: await disk.journals() };
}

function answersTo(pause: Extract<RunResult<unknown>, { pending: unknown }>, { approve, resolve }: Scenario): Unsent[] {
  const answers = pause.pending.flatMap((call): Unsent[] => {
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
