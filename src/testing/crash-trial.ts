import {
  type CheckpointStore,
  type Decision,
  ExecutionLoop,
  type JournalEntry,
  type LoopEvent,
  type LoopOptions,
  LoopwrightError,
  MemoryCheckpointStore,
  type Model,
  type ModelReply,
  type PendingCall,
  type RunInput,
  type RunResult,
  type Tool,
  type ToolCall,
} from '../index.js';

/** One trial's agent, and the world around it. Whatever `agent` and `context` create is lost in the crash. */
export type CrashScenario<Context = unknown, Output = string> = Scene<Context, Output> &
  (undefined extends Context ? unknown : { readonly context: () => NoInfer<Context> });

interface Scene<Context, Output> {
  /**
   * The loop's options, made anew for each process. `store` is replaced. The first process's `model` serves the whole
   * trial, as a provider would, and a reply that was lost in the crash is given again without asking it.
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
  /** Decides on a call that needs approval. Default: every call is approved. */
  readonly approve?: ((call: PendingCall) => Decision) | undefined;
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

/** A moment at which the process dies. */
export interface CrashPoint {
  readonly when: 'before' | 'after';
  /** Counted from 1. */
  readonly write: number;
}

/** One time that a tool was started. */
interface Start {
  readonly callId: string;
  readonly idempotent: boolean;
  /** Counted from 0. */
  readonly process: number;
  /** It has come to its end without an error. */
  returned: boolean;
}

/** A scenario, played to its end. */
export interface Trial {
  readonly scenario: Scenario;
  readonly results: RunResult<unknown>[];
  readonly entries: readonly JournalEntry[];
  readonly starts: readonly Start[];
  /** The write at which the process died, and the journal's length then. Absent if it never got that far. */
  readonly crash: { readonly entries: readonly JournalEntry[]; readonly length: number } | undefined;
}

export type Scenario = CrashScenario<unknown, unknown>;
type Options = LoopOptions<unknown, unknown>;

const SESSION = 'crash-test';
/** How long a dead process's tool may take to notice, if it has no time limit of its own. */
const SETTLE_MS = 5000;

/** Plays a scenario, with one crash at `point`. */
export async function playTrial(scenario: Scenario, point?: CrashPoint): Promise<Trial> {
  const disk = new MemoryCheckpointStore();
  const provider = new Provider();
  const results: RunResult<unknown>[] = [];
  const starts: Start[] = [];
  let crash: Trial['crash'];
  let writes = 0;

  for (let number = 0; results.length < scenario.messages.length; number++) {
    const process = new Process(number, starts);
    const append: CheckpointStore['append'] = async (id, length, entries) => {
      process.throwIfDead();
      const when = ++writes === point?.write ? point.when : undefined;
      if (when) {
        process.alive = false;
        crash = { entries: entries as JournalEntry[], length: length + (when === 'after' ? entries.length : 0) };
      }
      if (when !== 'before') {
        provider.stored();
        await disk.append(id, length, entries);
      }
      process.throwIfDead();
    };
    const store = { load: disk.load.bind(disk), list: disk.list.bind(disk), delete: disk.delete.bind(disk), append };
    const options = scenario.agent();
    if (options instanceof ExecutionLoop) {
      throw new LoopwrightError(
        'invalid_option',
        "crashTest: agent: expected it to return a loop's options, not a loop",
      );
    }
    const loop = process.boot({ ...provider.serve(options), store });
    scenario.listen?.(loop);
    const context = scenario.context?.();

    // Like a queue, it delivers a message again until it has the result. The id makes that resume the run.
    for (const message of scenario.messages.slice(results.length)) {
      let result = await loop.run(message, { sessionId: SESSION, messageId: `${results.length}`, context });
      while (process.alive && result.status === 'paused' && result.reason === 'approval') {
        const decisions = result.pending.map((call) => [call.callId, scenario.approve ? scenario.approve(call) : true]);
        result = await loop.resume(SESSION, { approvals: Object.fromEntries(decisions), context });
      }
      if (!process.alive) break;
      results.push(result);
    }
    await process.settle();
  }
  return { scenario, results, starts, crash, entries: (await disk.load(SESSION)) as JournalEntry[] };
}

/** One life of the agent. Once it is dead, none of the host's code is started and no listener hears of it. */
class Process {
  alive = true;
  readonly #number: number;
  readonly #starts: Start[];
  /** The tools in flight, each with how long it may be waited for. */
  readonly #running = new Map<Promise<unknown>, number>();

  constructor(number: number, starts: Start[]) {
    this.#number = number;
    this.#starts = starts;
  }

  throwIfDead(): void {
    if (!this.alive) throw new Error('crashTest killed this process');
  }

  boot(options: Options): ExecutionLoop<unknown, unknown, string> {
    const isAlive = (): boolean => this.alive;
    class MortalLoop extends ExecutionLoop<unknown, unknown, string> {
      protected override emit(event: LoopEvent): void {
        if (isAlive()) super.emit(event);
      }
    }
    const tools = Object.entries(options.tools ?? {}).map(([name, tool]) => [name, this.#watched(tool)]);
    return new MortalLoop({ ...options, tools: Object.fromEntries(tools), verify: this.#mortal(options.verify) });
  }

  /** Waits for the tools in flight, so that none of their effects comes after the next process has begun. */
  async settle(): Promise<void> {
    if (this.#running.size === 0) return;
    let timer: ReturnType<typeof setTimeout> | undefined;
    await new Promise((resolve) => {
      timer = setTimeout(resolve, Math.max(...this.#running.values()));
      Promise.allSettled(this.#running.keys()).then(resolve);
    });
    clearTimeout(timer);
  }

  #watched(tool: Tool): Tool {
    const execute = async (input: never, call: ToolCall): Promise<unknown> => {
      this.throwIfDead();
      const start = {
        callId: call.callId,
        idempotent: tool.idempotent === true,
        process: this.#number,
        returned: false,
      };
      this.#starts.push(start);
      const work = (async () => {
        const output = await tool.execute?.(input, call);
        start.returned = true;
        return output;
      })();
      this.#running.set(work, Math.min(tool.timeoutMs ?? Infinity, SETTLE_MS));
      return work.finally(() => this.#running.delete(work));
    };
    return { ...tool, execute, needsApproval: this.#mortal(tool.needsApproval) };
  }

  #mortal<Hook>(hook: Hook): Hook {
    if (typeof hook !== 'function') return hook;
    return ((...args: unknown[]) => {
      this.throwIfDead();
      return hook(...args);
    }) as Hook;
  }
}

/** The models' side of a trial. It outlives the crash, so that a script goes on where the journal left off. */
class Provider {
  #first: Options | undefined;
  /** The answers given since the last write that landed. */
  #unstored: Promise<ModelReply>[] = [];

  stored(): void {
    this.#unstored = [];
  }

  serve(options: Options): Options {
    this.#first ??= options;
    const lost = this.#unstored.splice(0);
    const repeating =
      (model: Model): Model =>
      (request, call) => {
        const answer = lost.shift() ?? (async () => model(request, call))();
        this.#unstored.push(answer);
        return answer;
      };
    const { model, compaction: first } = this.#first;
    const { compaction } = options;
    const summariser = first ? first.summary?.model : undefined;
    return {
      ...options,
      model: typeof model === 'function' ? repeating(model) : model,
      compaction:
        compaction && summariser
          ? { ...compaction, summary: { ...compaction.summary, model: repeating(summariser) } }
          : compaction,
    };
  }
}
