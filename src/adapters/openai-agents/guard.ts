import * as z from 'zod/mini';
import {
  type BilledUsage,
  type Guard,
  type GuardAdapterOptions,
  type GuardConditions,
  StoppedError,
} from '../../index.js';
import { guardMaker, PlacedNudges, textIn } from '../../stop/guard-adapter.js';
import { checkOptions } from '../../support/options.js';
import { type Item, lastStepIn } from './items.js';

/** What is read of the SDK's `Usage`: the sum over a run. */
interface SdkUsage {
  readonly requests: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly inputTokensDetails: readonly Readonly<Record<string, number>>[];
}

/** The SDK's `RunContext`, or its `RunState`. */
interface Metered {
  readonly usage: SdkUsage;
}

/** What is used of the SDK's `Agent`. */
interface SdkAgent {
  readonly model: unknown;
  on(
    type: 'agent_tool_start',
    listener: (context: Metered, tool: unknown, details: { toolCall: unknown }) => void,
  ): unknown;
}

type Nudge = { type: 'message'; role: 'user'; content: string };

type InputFilter = <Input extends object>(call: {
  readonly modelData: { readonly input: Input[]; readonly instructions?: string };
  readonly agent: SdkAgent;
}) => Promise<{ input: (Input | Nudge)[]; instructions?: string }>;

/** Stop conditions for `run` and `Runner.run`. It serves any number of runs, also at once. */
export interface OpenAiAgentsGuard {
  /**
   * The options for one run, given a new `RunContext`, or the `RunState` that it resumes. When a condition fires, the
   * run rejects with a `StoppedError`, which also has the `history` so far.
   */
  runOptions<Run extends Metered>(
    run: Run,
  ): { context: Run extends { context: unknown } ? Run : undefined; callModelInputFilter: InputFilter };
}

/** The calls of each run that have started since its last model call, by the run's usage, which its context shares. */
const startedCalls = new WeakMap<SdkUsage, Map<string | undefined, Item>>();
const heardAgents = new WeakSet<SdkAgent>();

const runSchema = z.custom(
  (run) => Array.isArray(Object(run).usage?.inputTokensDetails),
  'expected new RunContext(), or a RunState',
);

/** Makes the options that apply these conditions to a run. The SDK's `maxTurns` still holds. */
export function openAiAgentsGuard<Context = unknown>(
  conditions: GuardConditions<string, Context>,
  options: GuardAdapterOptions<Context> = {},
): OpenAiAgentsGuard {
  const makeGuard = guardMaker('openAiAgentsGuard', conditions, options);
  return {
    runOptions(run) {
      checkOptions('guard.runOptions', runSchema, run);
      const isContext = 'context' in run;
      const started = new Map<string | undefined, Item>();
      startedCalls.set(run.usage, started);
      const newUsage = usageReader(run.usage, isContext);
      const placed = new PlacedNudges<Item>(idOf);
      let guard: Guard | undefined;
      let modelId: string | undefined;
      let lastPoint: string | undefined;

      const filter: InputFilter = async ({ modelData, agent }) => {
        const input = modelData.input as Item[];
        // A run that is resumed after a failed model call is asked about the same prompt again.
        const point = JSON.stringify([run.usage.requests, input.length, input.at(-1)?.callId]);
        const hasReply = guard ? point !== lastPoint : !isContext && run.usage.requests > 0;
        lastPoint = point;
        const agentModelId = (typeof agent.model === 'string' && agent.model) || undefined;
        if (!guard) modelId = agentModelId;
        guard ??= makeGuard({ task: textIn(input.findLast(({ role }) => role === 'user')?.content) });
        const { stop, nudges } = await (hasReply
          ? guard.step({ ...lastStepIn(input, started), usage: newUsage(), modelId })
          : guard.check());
        if (stop) throw Object.assign(new StoppedError(stop), { history: input });
        modelId = agentModelId;
        started.clear();
        hearCalls(agent);
        const told = nudges.map((content): Nudge => ({ type: 'message', role: 'user', content }));
        return { ...modelData, input: placed.addTo(input, told) as typeof modelData.input };
      };
      // The flag spares the SDK a deep copy of the whole prompt at each step.
      const callModelInputFilter = Object.assign(filter, { preserveInputIdentity: true });
      return { context: (isContext ? run : undefined) as never, callModelInputFilter };
    },
  };
}

function idOf({ callId, role, content }: Item): string | undefined {
  return callId ?? (role === 'user' ? textIn(content) : role);
}

/** Where the server keeps the conversation, a prompt holds results without their calls. */
function hearCalls(agent: SdkAgent): void {
  if (heardAgents.has(agent)) return;
  heardAgents.add(agent);
  agent.on('agent_tool_start', ({ usage }, _tool, { toolCall }) =>
    startedCalls.get(usage)?.set((toolCall as Item).callId, toolCall as Item),
  );
}

/** Returns a function that gives what was added to `usage` since it was last called. */
function usageReader(usage: SdkUsage, skipsEarlier: boolean): () => BilledUsage | undefined {
  let seen = { input: 0, output: 0, details: 0 };
  const read = (): BilledUsage | undefined => {
    const inputTokens = usage.inputTokens - seen.input;
    const outputTokens = usage.outputTokens - seen.output;
    const details = usage.inputTokensDetails.slice(seen.details);
    const sum = (key: string): number => details.reduce((total, one) => total + (one[key] ?? 0), 0);
    seen = { input: usage.inputTokens, output: usage.outputTokens, details: usage.inputTokensDetails.length };
    // The SDK writes 0 for a count that the provider left out.
    if (inputTokens + outputTokens === 0) return undefined;
    return {
      inputTokens,
      outputTokens,
      cachedInputTokens: sum('cached_tokens'),
      cacheWriteTokens: sum('cache_write_tokens'),
    };
  };
  if (skipsEarlier) read();
  return read;
}
