import * as z from 'zod/mini';
import type { PendingCall } from '../journal/ending.js';
import type { AgentRecord } from '../journal/entry.js';
import { type CheckpointStore, storeOption } from '../journal/store.js';
import type { Model, ToolSpec } from '../model/model.js';
import { priceFunction, pricesOption } from '../model/prices.js';
import type { PriceFunction, Prices } from '../model/usage.js';
import { type Compaction, compactionOption, ON_OVERFLOW_ONLY } from '../policies/compaction-options.js';
import { policyOption, RetryPolicy } from '../retry/retry-policy.js';
import { type Budget, budgetOf } from '../stop/budget.js';
import { checkOver, conditionsOption, membersOf, type StopCondition } from '../stop/condition.js';
import { type Deadline, defaultMaxIterations, earliestDeadline, errorThreshold, timeoutMs } from '../stop/limits.js';
import { withDefaults } from '../stop/monitor.js';
import { stuck } from '../stop/stuck.js';
import type { RunView } from '../stop/views.js';
import { hash } from '../support/hash.js';
import { deepFreeze } from '../support/json.js';
import { callback, checkOptions, count, identifier, misuse, text, timeLimit } from '../support/options.js';
import { redact } from '../support/redact.js';
import type { Awaitable } from '../support/scope.js';
import { printable } from '../support/text.js';
import { type CompiledSchema, compileSchema, type JsonSchema, type StandardSchema } from '../tool/schema.js';
import { type Tool, toolOption } from '../tool/tool.js';
import { type Handoff, handoffsOption, type Transfer, transferTools } from './handoff.js';
import type { HookStop, Hooks } from './hook-types.js';
import { type HookLists, hookLists, hooksOption } from './hooks.js';
import { withFormat } from './system-prompt.js';

/** Why a subagent stops when the run that called it reaches a limit. */
export const PARENT_LIMIT = 'parent_limit';

/** One more model call would break these, or is not what they ask for. */
export const HARD_LIMITS: readonly string[] = ['timeout', 'max_tokens', 'max_cost', 'tool_called', PARENT_LIMIT];

/** What `verify` is given. */
export type VerifyCall<Context = unknown> = RunView<Context>;

/** The long form of `wrapUp`. */
export interface WrapUpOptions {
  /** What the model is told. */
  readonly message?: string | undefined;
  /**
   * The conditions that get a wrap-up, by name. Default: all but the budgets, the timeout and `tool_called`. Naming a
   * budget allows one more call past it.
   */
  readonly on?: readonly string[] | undefined;
}

interface LoopRetryOptions {
  /**
   * Default: two retries. When they are used up, the run fails as `quota` or `model_error`. If the server asks for a
   * longer wait than `maxDelayMs` or the run's remaining time, the run pauses as `rate_limited`.
   *
   * Calls to one model function share its rate limit. After a `rate-limit` error they take turns, at a rate that the
   * loop learns, until no call is left. Up to nine refusals of a call use no retry, as long as the model has accepted
   * another session's request in the last 90 seconds. The wait counts towards the run's deadline, so raise `timeoutMs`
   * for a big batch. A stop ends the wait within 250 ms.
   */
  readonly model?: RetryPolicy | undefined;
  /**
   * For every call, though it repeats one that is not `idempotent` only if the error shows that nothing happened.
   * Default: two retries for `idempotent` tools, and none for the others.
   *
   * An error shows that nothing happened if no connection was made, if its status is a refusal such as 429 or 503, or
   * if your `classify` gives `outcomeUnknown: false`.
   */
  readonly tools?: RetryPolicy | undefined;
}

/** Options of an `ExecutionLoop`. */
export interface LoopOptions<Context = unknown, Output = string, Reason extends string = string, Call = PendingCall> {
  /**
   * Tells this agent from the others that share its store. A loop never takes up a run of another name. Without names,
   * a loop leaves alone a run that waits on a tool that it lacks, and a runner also leaves one with which it shares no
   * tool.
   */
  readonly name?: string | undefined;
  /** The function that makes one request, such as `aiSdkModel(…)`. */
  readonly model: Model;
  /** The system prompt, or a function that makes it from the context each time a run is taken up. */
  readonly system?: string | ((context: Context, run: RunView<Context>) => Awaitable<string>) | undefined;
  /** The tools that the model may call, by name. */
  readonly tools?: { readonly [name: string]: Tool<never, Context> } | undefined;
  /** Sets of hooks, which run in order. */
  readonly hooks?: readonly Hooks<Context, Call, Reason>[] | undefined;
  /** The agents that the model may hand the conversation to. Each gets a tool, `transfer_to_<key>`. */
  readonly handoffs?: { readonly [key: string]: Handoff<Context> } | undefined;
  /**
   * Adds to the defaults: `maxIterations(10)`, `timeoutMs(300_000)`, `errorThreshold(5)` and `stuck()`. A condition
   * replaces the default of the same name, so `stopCondition('stuck', () => false)` turns that one off. If several
   * fire together, the first in the list is reported. Limits count for each run, and survive a restart. Under a
   * driver, a budget covers all the rounds, unless the driver has its own.
   */
  readonly stopWhen?: readonly StopCondition<Reason, RunView<Context>>[] | undefined;
  /** A `RetryPolicy` for the `model`, and one for the `tools`. */
  readonly retry?: LoopRetryOptions | undefined;
  /**
   * Where sessions are kept. Default: named sessions stay in memory until you delete them, and unnamed ones are kept
   * only if they pause.
   */
  readonly store?: CheckpointStore | undefined;
  /** An operator's settings, as `loadLoopConfig` gives them. Each replaces only its namesake in `stopWhen` or `retry`. */
  readonly overrides?: Pick<LoopOptions<Context, Output, Reason>, 'stopWhen' | 'retry'> | undefined;

  /** How many calls of one reply run at once. Default 10. */
  readonly concurrency?: number | undefined;
  /**
   * A longer result loses its middle, with a note. Default 100,000. The journal keeps up to 1,000,000 characters,
   * which `recall` and `afterCall` can read.
   */
  readonly maxResultChars?: number | undefined;
  /** Text added to the observation when a tool has failed and will not be retried. */
  readonly toolErrorHint?: string | undefined;
  /**
   * How long a stream may be silent between two deltas. Default 120,000. The call is then aborted and retried. Raise
   * it for a model that reasons in silence.
   */
  readonly idleTimeoutMs?: number | undefined;
  /**
   * How often a crashed run is resumed without progress before it fails as `crash_loop`. Default 5. A reply, or a
   * result that is `ok` or `error`, resets the count.
   */
  readonly maxCrashes?: number | undefined;
  /** For replies that report no cost: one price, one for each `modelId`, or a function. */
  readonly prices?: Prices | undefined;
  /**
   * When and how the history is cut. With `false`, it never is.
   *
   * By default, the loop cuts only when the model says that the prompt is too long. It makes the cheapest cut that
   * should help, and asks again:
   *
   * - It shortens new results, if they are most of the prompt.
   * - Otherwise it shortens old results to 200 characters and removes old images, if that frees two fifths of the
   *   prompt. A loop with summaries skips this.
   * - Otherwise it drops the older half of the iterations.
   *
   * If the prompt still does not fit, the run fails as `context_overflow`. The next run shortens a message that could
   * never fit to 500 characters, and gets back what was cut for it.
   *
   * If a provider refuses an image or a PDF, the loop removes it from the prompt, tells the model why, and asks again.
   */
  readonly compaction?: Compaction | false | undefined;

  /** The schema of the final answer, which the model is asked to give as JSON. Without it, the answer is text. */
  readonly output?: StandardSchema<Output> | JsonSchema | undefined;
  /** How often an answer that fails `output` is sent back, before the run fails as `invalid_output`. Default 2. */
  readonly maxCorrections?: number | undefined;
  /**
   * Checks the final answer. `true` accepts it. A string, `false` or a thrown error sends the model back to work, and
   * `{ stop }` ends the run.
   *
   * It may be called again after a crash. An answer that it stops is left out of the result and the history. The
   * `delta`, `partial` and `think` events are already out by then, and the journal has the reply. A wrap-up's answer
   * can only be stopped, and is withheld if it does not fit `output`, or if the check throws or is interrupted.
   */
  readonly verify?:
    | ((
        output: NoInfer<Output>,
        call: VerifyCall<Context>,
      ) => Awaitable<boolean | string | HookStop<Reason> | undefined> | Awaitable<void>)
    | undefined;
  /**
   * On a soft limit, makes one last model call, without tool use, for an answer. The run is still `stopped`, and
   * `output` is text. Default `false`.
   */
  readonly wrapUp?: boolean | WrapUpOptions | undefined;
  /**
   * Lets an empty reply complete the run, for an agent that may have nothing to say. Default `false`: the model gets
   * one nudge, and then the run fails as `empty_reply`.
   */
  readonly allowEmptyReply?: boolean | undefined;
}

const limitsShape = {
  stopWhen: z.optional(conditionsOption),
  retry: z.optional(
    z.pipe(
      z.custom((retry) => !policyOption.safeParse(retry).success, 'expected { model, tools }, each a RetryPolicy'),
      z.strictObject({ model: z.optional(policyOption), tools: z.optional(policyOption) }),
    ),
  ),
};

const optionsSchema = z.strictObject({
  name: z.optional(identifier),
  model: z.custom((model) => typeof model === 'function', 'expected a Model function, such as aiSdkModel(…)'),
  system: z.optional(z.union([z.string(), callback], 'expected text, or a function of the context')),
  hooks: z.optional(hooksOption),
  handoffs: z.optional(handoffsOption),
  tools: z.optional(z.record(text, toolOption)),
  ...limitsShape,
  overrides: z.optional(z.strictObject(limitsShape)),
  store: z.optional(storeOption),
  concurrency: z._default(count(1), 10),
  maxResultChars: z._default(count(1), 100_000),
  toolErrorHint: z.optional(text),
  idleTimeoutMs: z._default(timeLimit, 120_000),
  maxCrashes: z._default(count(0), 5),
  prices: z.optional(pricesOption),
  compaction: z.optional(compactionOption),
  output: z.optional(z.unknown()),
  maxCorrections: z._default(count(0), 2),
  verify: z.optional(callback),
  wrapUp: z.optional(
    z.union(
      [z.boolean(), z.strictObject({ message: z.optional(text), on: z.optional(z.array(identifier)) })],
      'expected a boolean or { message, on }',
    ),
  ),
  allowEmptyReply: z._default(z.boolean(), false),
});

/** A loop's options, checked and with their defaults. */
export interface LoopConfig
  extends Pick<LoopOptions<unknown, unknown>, 'model' | 'store' | 'toolErrorHint'>,
    Required<
      Pick<
        LoopOptions,
        'concurrency' | 'maxResultChars' | 'idleTimeoutMs' | 'maxCrashes' | 'maxCorrections' | 'allowEmptyReply'
      >
    > {
  readonly tools: ReadonlyMap<string, Tool<unknown>>;
  readonly toolSpecs: readonly ToolSpec[];
  /** The whole system prompt, unless a function gives it. */
  readonly system: string | undefined;
  readonly ownSystem: LoopOptions['system'];
  /** What asks the model for an answer in the `output` schema. */
  readonly format: string | undefined;
  readonly hooks: HookLists;
  readonly verifiers: readonly NonNullable<LoopOptions<unknown, unknown>['verify']>[];
  readonly transfers: readonly Transfer[];
  /** Lets the testing kit stand in for the parts of an agent that a session is handed to. */
  readonly adaptTarget?: (transfer: Transfer) => LoopConfig;
  /** The conditions that the host gave, without the defaults. */
  readonly ownConditions: readonly StopCondition[];
  /** After a handoff, the target's own conditions. */
  readonly targetConditions?: readonly StopCondition[];
  readonly agent: AgentRecord;
  readonly budget: Budget | undefined;
  readonly conditions: readonly StopCondition[];
  readonly deadline: Deadline | undefined;
  readonly modelRetry: RetryPolicy;
  readonly toolRetry: RetryPolicy | undefined;
  readonly compaction: Compaction | undefined;
  readonly output: CompiledSchema<unknown> | undefined;
  readonly wrapUp: WrapUpOptions | undefined;
  readonly priceOf: PriceFunction;
}

export function configure(options: LoopOptions<unknown, unknown>): LoopConfig {
  const checked = checkOptions('ExecutionLoop', optionsSchema, options);
  const { model, store, verify, retry, overrides, wrapUp, compaction = ON_OVERFLOW_ONLY, prices = {} } = options;
  const tools = new Map(Object.entries(options.tools ?? {}) as [string, Tool<unknown>][]);
  const transfers = transferTools(options.handoffs).map(([transfer, tool]) => {
    const name = transfer.toolName;
    if (tools.has(name)) throw misuse('ExecutionLoop', `handoffs.${transfer.key}: there is already a tool "${name}"`);
    tools.set(name, tool);
    return transfer;
  });
  const output = options.output === undefined ? undefined : compileSchema('ExecutionLoop', 'output', options.output);
  const format = output && `Give your final answer as JSON alone, to this JSON Schema:\n${JSON.stringify(output.json)}`;
  const stopWhen = withDefaults(overrides?.stopWhen ?? [], membersOf(options.stopWhen ?? []));
  const conditions = withDefaults(stopWhen, [defaultMaxIterations(), timeoutMs(300_000), errorThreshold(5), stuck()]);
  checkOver('ExecutionLoop: stopWhen', 'iterations', conditions);
  checkNames(conditions, [...tools.keys()], wrapUp);
  const system = typeof options.system === 'function' ? undefined : withFormat(options.system, { format });
  const toolSpecs = deepFreeze(
    [...tools].map(([name, { description = '', schema }]) => ({ name, description, inputSchema: schema.json })),
  );

  return {
    ...checked,
    model,
    store,
    system,
    ownSystem: options.system,
    format,
    hooks: hookLists(options.hooks),
    verifiers: verify ? [verify] : [],
    transfers,
    ownConditions: stopWhen,
    tools,
    toolSpecs,
    agent: agentRecord(options.name, system, toolSpecs),
    budget: budgetOf(conditions),
    conditions,
    deadline: earliestDeadline(conditions),
    modelRetry: overrides?.retry?.model ?? retry?.model ?? new RetryPolicy(),
    toolRetry: overrides?.retry?.tools ?? retry?.tools,
    compaction: compaction || undefined,
    output,
    wrapUp: wrapUp === true ? {} : wrapUp || undefined,
    priceOf: priceFunction(prices),
  };
}

function agentRecord(name: string | undefined, system: string | undefined, tools: readonly ToolSpec[]): AgentRecord {
  const text = JSON.stringify({ name, system: system && redact(system), tools });
  return { id: hash(text), ...JSON.parse(text) };
}

/** A mistyped name would otherwise never match, and the run would go on past the point where it was to stop. */
function checkNames(conditions: readonly StopCondition[], tools: string[], wrapUp: LoopOptions['wrapUp']): void {
  const check = (option: string, kind: string, known: string[], names: readonly string[] = []): void => {
    const unknown = names.find((name) => !known.includes(name));
    if (unknown === undefined) return;
    const listed = printable(known.join(', ') || 'none', 500);
    throw misuse('ExecutionLoop', `${option}: there is no ${kind} "${printable(unknown)}" (this loop knows ${listed})`);
  };
  for (const condition of conditions) check('stopWhen', 'tool', tools, condition.tools);
  // A built-in limit may be named while it is off, since a config file can turn it on and off.
  const reasons = [...new Set([...conditions.map(({ name }) => name), ...HARD_LIMITS])];
  if (typeof wrapUp === 'object') check('wrapUp.on', 'condition', reasons, wrapUp.on);
}
