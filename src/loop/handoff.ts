import * as z from 'zod/mini';
import type { AgentRecord, CallResult } from '../journal/entry.js';
import type { Job } from '../journal/run-state.js';
import type { ToolCallPart } from '../model/message.js';
import { budgetOf } from '../stop/budget.js';
import { callback, misuse, objectWith, text } from '../support/options.js';
import { printable } from '../support/text.js';
import { type Tool, tool } from '../tool/tool.js';
import type { ActiveRun } from './active-run.js';
import type { LoopCore } from './core.js';
import type { LoopConfig } from './options.js';
import { withFormat } from './system-prompt.js';

/** An `ExecutionLoop` whose tools need no more than this context. */
export interface Agent<Context = unknown> {
  readonly asTool: () => Tool<never, Context>;
}

type LazyAgent<Context> = Agent<Context> | (() => Agent<Context>);

/**
 * A loop to hand the conversation to. Give a function for one that is made later, as when two hand off to each other.
 *
 * | After a handoff | Whose applies |
 * | --- | --- |
 * | `model`, `system`, `tools`, `handoffs`, `retry`, `compaction` | The target's |
 * | `beforeModel`, `beforeCall`, `afterCall` | The target's alone |
 * | `store`, `output`, `wrapUp`, listeners | The first loop's |
 * | `stopWhen`, `beforeRun` | Both. The first loop's counts go on |
 * | `verify` | The first loop's. The target's runs first, if both have the same `output` or none |
 *
 * The reply's other calls finish under the present agent, and only its first transfer counts.
 */
export type Handoff<Context = unknown> =
  LazyAgent<Context> | { readonly to: LazyAgent<Context>; readonly description: string };

const lazyAgent = z.union([objectWith('an ExecutionLoop', 'asTool', 'run'), callback]);

export const handoffsOption = z.record(
  z.string().check(z.regex(/^[\w-]+$/, 'expected letters, digits, "_" and "-"')),
  z.union(
    [lazyAgent, z.strictObject({ to: lazyAgent, description: text })],
    'expected an ExecutionLoop, a function that gives one, or { to, description }',
  ),
);

/** What a transfer tool returns. */
export class Transfer {
  readonly key: string;
  readonly #target: LazyAgent<never>;

  constructor(key: string, target: LazyAgent<never>) {
    this.key = key;
    this.#target = target;
  }

  get config(): LoopConfig {
    const target = typeof this.#target === 'function' ? this.#target() : this.#target;
    const config = (target as { core?: LoopCore } | undefined)?.core?.config;
    if (!config) throw misuse('ExecutionLoop', `handoffs.${this.key}: expected an ExecutionLoop`);
    return config;
  }

  get toolName(): string {
    return `transfer_to_${this.key}`;
  }

  get name(): string {
    return this.config.agent.name ?? this.key;
  }
}

/** A loop's handoffs, and the tool for each. */
export function transferTools(handoffs: Readonly<Record<string, Handoff<never>>> = {}): [Transfer, Tool<unknown>][] {
  return Object.entries(handoffs).map(([key, handoff]) => {
    const transfer = new Transfer(key, 'to' in handoff ? handoff.to : handoff);
    const more = 'to' in handoff ? ` ${handoff.description}` : '';
    const description = `Hand the conversation to the ${key} agent.${more}`;
    return [transfer, tool<unknown>({ description, idempotent: true, execute: () => transfer })];
  });
}

/** Records a handoff. It takes effect once the reply's other calls, which are the present agent's, have their results. */
export function handOff(run: ActiveRun, { id: callId }: ToolCallPart, transfer: Transfer): CallResult {
  const { sessionId, iteration, state, loop } = run;
  const earlier = state.run.handoff?.callId;
  if (earlier !== undefined && earlier !== callId) {
    return { status: 'skipped', output: 'Not run: this reply has already made a handoff.', cause: 'policy' };
  }
  const { name: to, config } = transfer;
  const home = loop.config.agent;
  const isHome = config.agent === home || (home.name !== undefined && config.agent.id === home.id);
  const agent: AgentRecord | undefined = isHome ? undefined : { ...config.agent, name: to };
  if (agent && configOf(loop.config, agent)?.transfers !== config.transfers) {
    const detail = `two agents have the name "${printable(to)}"`;
    return { status: 'error', output: `The handoff failed: ${detail}.`, cause: 'check-failed', detail };
  }
  const from = (state.active ?? loop.config.agent).name;
  if (earlier === undefined) run.record({ type: 'handoff', callId, agent });
  run.publish({ type: 'handoff', sessionId, iteration, from, to });
  return { status: 'ok', output: `The ${to} agent has the conversation now.`, cause: 'handoff' };
}

const joined = new WeakMap<LoopConfig, Map<string | undefined, LoopConfig>>();

/** The options that hold in the sessions of `entry` while `active` has them, or `undefined` if no handoff leads to it. */
export function configOf(entry: LoopConfig, active: AgentRecord | undefined): LoopConfig | undefined {
  if (!active) return entry;
  const known = joined.get(entry) ?? new Map<string | undefined, LoopConfig>();
  joined.set(entry, known);
  if (!known.has(active.name)) {
    // A set's iterator also visits what is added on the way.
    const reached = new Set(entry.transfers);
    for (const transfer of reached) {
      if (transfer.name === active.name && !known.has(active.name))
        known.set(active.name, join(entry, entry.adaptTarget?.(transfer) ?? transfer.config));
      for (const next of transfer.config.transfers) reached.add(next);
    }
  }
  return known.get(active.name);
}

/** The options of the agent that made a call, which may have handed the session on since. */
export function configOfJob(run: ActiveRun, job: Job | undefined): LoopConfig {
  return (job?.madeBy && configOf(run.loop.config, job.madeBy.active)) ?? run.config;
}

/** The run stays the first loop's: its limits, its checks of messages and answers, and the type of its output. */
function join(entry: LoopConfig, target: LoopConfig): LoopConfig {
  const { store, agent, conditions, deadline, output, format, wrapUp, maxCrashes } = entry;
  const isSameOutput = JSON.stringify(output?.json) === JSON.stringify(target.output?.json);
  return {
    ...target,
    ...{ store, agent, conditions, deadline, output, format, wrapUp, maxCrashes },
    budget: budgetOf([entry, target]),
    system: typeof target.ownSystem === 'function' ? undefined : withFormat(target.ownSystem, entry),
    targetConditions: target.ownConditions,
    hooks: { ...target.hooks, beforeRun: [...entry.hooks.beforeRun, ...target.hooks.beforeRun] },
    verifiers: isSameOutput ? [...target.verifiers, ...entry.verifiers] : entry.verifiers,
    priceOf: (...reply) => target.priceOf(...reply) ?? entry.priceOf(...reply),
  };
}
