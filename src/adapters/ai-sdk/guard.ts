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
import { guardMaker, PlacedNudges, textIn } from '../../stop/guard-adapter.js';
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
  /** Since AI SDK 7. */
  readonly performance?: { readonly stepTimeMs: number };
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
  /**
   * Pass it as the SDK's `stopWhen`. Without `prepareStep` it still holds a budget or a limit on steps. But then the
   * model gets no nudge, `judge` has no goal, `stop` misses a run of one step, and on AI SDK 6 `timeoutMs` starts after
   * the first step.
   */
  readonly stopWhen: (options: { readonly steps: readonly SdkStep[] }) => Promise<boolean>;
  /**
   * Pass it as the SDK's `prepareStep`. It starts a run's clock, and adds the nudges to the prompt as user messages. It
   * throws a `StoppedError` if a condition holds before the first model call. To combine it with your own, spread its
   * result: `async (step) => ({ ...(await guard.prepareStep(step)), activeTools })`.
   */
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
  /** AI SDK 7 builds each prompt on the one before. Version 6 builds it afresh, without the nudges. */
  readonly placed: PlacedNudges<SdkMessage>;
  nudges: readonly string[];
}

/**
 * Makes a `stopWhen` and a `prepareStep` that apply stop conditions to `generateText`, `streamText` or `ToolLoopAgent`.
 * It is tested with `ai` 6.0 and 7.1. It takes one condition or a list, and adds none of the loop's default conditions.
 * Make it once, and each run gets its own counts. Like any `stopWhen`, it replaces the SDK's own limit on steps, so
 * include a budget or `maxIterations`.
 *
 * A stopped run returns as usual. Conditions are checked between steps, so the calls of the reply that spends a budget
 * still run, and `timeoutMs` aborts nothing. A call that continues after a tool approval is a new run.
 *
 * A condition is not a `stopWhen` by itself. With `stopWhen: stuck()`, the SDK fails with "condition is not a
 * function".
 */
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
      const task = textIn(messages?.findLast(({ role }) => role === 'user')?.content);
      // Without `prepareStep`, the first sign of a run is its first step.
      latest = makeGuard({ task, elapsedMs: steps[0]?.performance?.stepTimeMs });
      run = { guard: latest, placed: new PlacedNudges(idOf), nudges: [] };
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
      const { guard, placed, nudges } = await catchUp(steps, messages);
      if (guard.stop) throw new StoppedError(guard.stop);
      const told = nudges.map((content): Nudge => ({ role: 'user', content }));
      const prompt = placed.addTo(messages, told) as typeof messages;
      return prompt === messages ? undefined : { messages: prompt };
    },
    get stop() {
      return latest?.stop;
    },
    stopOf: (steps) => runs.get(steps)?.guard.stop,
  };
}

function idOf({ role, content }: SdkMessage): string {
  return role === 'user' ? textIn(content) : (Object(content)[0]?.toolCallId ?? role);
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
