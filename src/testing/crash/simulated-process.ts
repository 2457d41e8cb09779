import pTimeout from 'p-timeout';
import { ExecutionLoop } from '../../execution-loop.js';
import { SUBAGENT, subagentOf } from '../../loop/child.js';
import type { LoopCore } from '../../loop/core.js';
import type { LoopEvent } from '../../loop/events.js';
import type { HookLists } from '../../loop/hooks.js';
import type { LoopConfig, LoopOptions } from '../../loop/options.js';
import { lastValueOf } from '../../tool/progress.js';
import type { Tool, ToolCall } from '../../tool/tool.js';
import { withChosenModel } from '../chosen-model.js';
import type { SharedModels } from './shared-models.js';

export type AnyLoop = ExecutionLoop<unknown, unknown, string>;

/** One time that a tool was started. */
export interface Start {
  readonly sessionId: string;
  readonly callId: string;
  readonly idempotent: boolean;
  /** Counted from 0. */
  readonly process: number;
  /** It has come to its end without an error. */
  returned: boolean;
}

/** How long a dead process's tool may take to notice, if it has no time limit of its own. */
const SETTLE_MS = 5000;

/** The agent and its subagents, in a process that can be killed. Once it is dead, none of the host's code is started and no listener hears of it. */
export class SimulatedProcess {
  alive = true;
  readonly #number: number;
  readonly #starts: Start[];
  readonly #models: SharedModels;
  /** The tools in flight, each with how long it may be waited for. */
  readonly #running = new Map<Promise<unknown>, number>();

  constructor(number: number, starts: Start[], models: SharedModels) {
    this.#number = number;
    this.#starts = starts;
    this.#models = models;
  }

  throwIfDead(): void {
    if (!this.alive) throw new Error('crashTest killed this process');
  }

  createLoop(options: LoopOptions<unknown, unknown>, sessionId: string): AnyLoop {
    const loop: AnyLoop = new ExecutionLoop(options);
    Object.assign(loop.core, this.#watchedCore({ ...loop.core }, [], sessionId));
    return loop;
  }

  /** Waits for the tools in flight, so that none of their effects comes after the next process has begun. */
  async settle(): Promise<void> {
    if (this.#running.size === 0) return;
    const milliseconds = Math.max(...this.#running.values());
    await pTimeout(Promise.allSettled(this.#running.keys()), { milliseconds, message: false });
  }

  /** A loop for one session. A subagent's learns which from its first event. */
  #watchedCore(core: LoopCore, path: readonly string[], knownId?: string): LoopCore {
    let sessionId = knownId;
    const publish = (event: LoopEvent): void => {
      sessionId ??= event.sessionId;
      if (this.alive) core.publish(event);
    };
    return { ...core, publish, config: this.#watchedAgent(core.config, path, () => sessionId as string) };
  }

  #watchedAgent(config: LoopConfig, path: readonly string[], sessionId: () => string): LoopConfig {
    const allWhileAlive = (hooks: readonly unknown[]): unknown[] => hooks.map((hook) => this.#whileAlive(hook));
    const hooks = Object.fromEntries(Object.entries(config.hooks).map(([name, list]) => [name, allWhileAlive(list)]));
    return {
      ...config,
      ...this.#models.modelsFor(this, path, config, sessionId),
      tools: new Map([...config.tools].map(([name, tool]) => [name, this.#watchedTool(tool, [...path, name])])),
      hooks: withChosenModel(hooks as unknown as HookLists, (model) => this.#models.repeating(this, model, sessionId)),
      verifiers: config.verifiers.map((verify) => this.#whileAlive(verify)),
      adaptTarget: (target) => this.#watchedAgent(target.config, [...path, 'handoff', target.name], sessionId),
    };
  }

  #watchedTool(tool: Tool<unknown>, path: readonly string[]): Tool<unknown> {
    const execute = async (input: unknown, call: ToolCall): Promise<unknown> => {
      this.throwIfDead();
      const { sessionId, callId } = call;
      const start = { sessionId, callId, idempotent: tool.idempotent === true, process: this.#number, returned: false };
      this.#starts.push(start);
      const work = (async () => {
        const output = await lastValueOf(tool.execute?.(input, call), call);
        start.returned = true;
        return output;
      })();
      this.#running.set(work, Math.min(tool.timeoutMs ?? Infinity, SETTLE_MS));
      return work.finally(() => this.#running.delete(work));
    };
    const inner = subagentOf(tool);
    // The loop reads this anew for each child that it runs.
    if (inner) Object.defineProperty(execute, SUBAGENT, { get: () => this.#watchedCore(inner, path) });
    return { ...tool, execute: tool.execute && execute, needsApproval: this.#whileAlive(tool.needsApproval) };
  }

  #whileAlive<Hook>(hook: Hook): Hook {
    if (typeof hook !== 'function') return hook;
    return ((...args: unknown[]) => {
      this.throwIfDead();
      return hook(...args);
    }) as Hook;
  }
}
