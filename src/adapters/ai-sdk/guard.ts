import type { LanguageModelV3GenerateResult } from '@ai-sdk/provider';
import {
  type BilledUsage,
  describeError,
  type Guard,
  type GuardAdapterOptions,
  type GuardCall,
  type GuardConditions,
  type GuardStep,
  StoppedError,
} from '../../index.js';
import { guardMaker, textIn } from '../../stop/guard-adapter.js';
import { UsageMeter } from './usage.js';

/** What is read of the SDK's `ModelMessage`. */
interface SdkMessage {
  readonly role: string;
  readonly content: unknown;
}

/** What is read of the SDK's `StepResult`. */
interface SdkStep {
  readonly content: readonly { readonly type: string }[];
  readonly model: { readonly provider: string; readonly modelId: string };
  readonly usage: {
    readonly inputTokens: number | undefined;
    readonly outputTokens: number | undefined;
    readonly inputTokenDetails: {
      readonly cacheReadTokens: number | undefined;
      readonly cacheWriteTokens: number | undefined;
    };
    readonly raw?: unknown;
  };
  readonly providerMetadata?: unknown;
  readonly experimental_steeringMessages?: readonly SdkMessage[] | undefined;
}

type SdkPart = { readonly providerExecuted?: boolean } & (
  | { readonly type: 'tool-call'; readonly toolCallId: string; readonly toolName: string; readonly input: unknown }
  | { readonly type: 'tool-result'; readonly toolCallId: string; readonly output: unknown }
  | { readonly type: 'tool-error'; readonly toolCallId: string; readonly error: unknown }
  | {
      readonly type: 'tool-approval-response';
      readonly toolCall: { readonly toolCallId: string };
      readonly approved: boolean;
    }
);

type Nudge = { role: 'user'; content: string };

/** Stop conditions for `generateText`, `streamText` and `ToolLoopAgent`. It serves any number of runs, also at once. */
export interface AiSdkGuard<Reason extends string = string> {
  readonly stopWhen: (options: { readonly steps: readonly SdkStep[] }) => Promise<boolean>;
  /** Starts a run's clock, and tells the model the nudges. It throws a `StoppedError` if a run may not even begin. */
  readonly prepareStep: <Message extends SdkMessage>(options: {
    readonly steps: readonly SdkStep[];
    readonly messages: Message[];
  }) => Promise<{ messages: (Message | Nudge)[] } | undefined>;
  /** What stopped the run that began last. Where runs overlap, use `stopOf`. */
  readonly stop: Guard<Reason>['stop'];
  /** What stopped the run whose `result.steps` these are. */
  stopOf(steps: readonly SdkStep[]): Guard<Reason>['stop'];
}

interface Run<Reason extends string> {
  readonly guard: Guard<Reason>;
  nudges: readonly string[];
}

/** Makes a `stopWhen` and a `prepareStep`. Like any `stopWhen`, it replaces the SDK's own limit on steps. */
export function aiSdkGuard<Reason extends string, Context = unknown>(
  conditions: GuardConditions<Reason, Context>,
  options: GuardAdapterOptions<Context> = {},
): AiSdkGuard<Reason> {
  const makeGuard = guardMaker('aiSdkGuard', conditions, options);
  // The SDK has one list of steps for each run, which it gives to every callback and to the result.
  const runs = new WeakMap<readonly SdkStep[], Run<Reason>>();
  let latest: Guard<Reason> | undefined;

  const catchUp = async (steps: readonly SdkStep[], messages?: readonly SdkMessage[]): Promise<Run<Reason>> => {
    let run = runs.get(steps);
    if (!run) {
      latest = makeGuard({ task: textIn(messages?.findLast(({ role }) => role === 'user')?.content) });
      run = { guard: latest, nudges: [] };
      runs.set(steps, run);
      if (steps.length === 0) run.nudges = (await run.guard.check()).nudges;
    }
    const { guard } = run;
    while (guard.iterations < steps.length)
      run.nudges = (await guard.step(readStep(steps[guard.iterations] as SdkStep))).nudges;
    return run;
  };

  return {
    stopWhen: async ({ steps }) => (await catchUp(steps)).guard.stop !== undefined,
    async prepareStep({ steps, messages }) {
      const { guard, nudges } = await catchUp(steps, messages);
      if (guard.stop) throw new StoppedError(guard.stop);
      // The SDK builds the later prompts of the run on these messages.
      if (nudges.length > 0)
        return { messages: [...messages, ...nudges.map((content): Nudge => ({ role: 'user', content }))] };
    },
    get stop() {
      return latest?.stop;
    },
    stopOf: (steps) => runs.get(steps)?.guard.stop,
  };
}

function readStep(step: SdkStep): GuardStep {
  // A call that runs in the background has no result yet, and has not failed.
  const calls = new Map<string, { -readonly [Key in keyof GuardCall]: GuardCall[Key] }>();
  const settle = (callId: string, result: Partial<GuardCall>): void =>
    void Object.assign(calls.get(callId) ?? {}, result);
  for (const part of step.content as readonly SdkPart[]) {
    if (part.providerExecuted) continue;
    if (part.type === 'tool-call')
      calls.set(part.toolCallId, { callId: part.toolCallId, name: part.toolName, input: part.input });
    else if (part.type === 'tool-result') settle(part.toolCallId, { output: part.output });
    else if (part.type === 'tool-error')
      settle(part.toolCallId, { status: 'error', output: describeError(part.error) });
    else if (part.type === 'tool-approval-response' && !part.approved)
      settle(part.toolCall.toolCallId, { status: 'denied' });
  }
  const user = step.experimental_steeringMessages?.map(({ content }) => textIn(content)).join('\n');
  return {
    text: textIn(step.content),
    calls: [...calls.values()],
    usage: usageOf(step),
    modelId: step.model.modelId,
    user,
  };
}

function usageOf({ usage, model, providerMetadata }: SdkStep): BilledUsage | undefined {
  const { cacheReadTokens: cacheRead, cacheWriteTokens: cacheWrite } = usage.inputTokenDetails;
  const inputTokens = { total: usage.inputTokens, cacheRead, cacheWrite };
  const meter = new UsageMeter(model.provider, false, () => {});
  const total = {
    usage: { inputTokens, outputTokens: { total: usage.outputTokens }, raw: usage.raw },
    providerMetadata,
  };
  meter.readTotal(total as LanguageModelV3GenerateResult);
  return meter.usage;
}
