import { ExecutionLoop } from '../execution-loop.js';
import { SUBAGENT, subagentOf } from '../loop/child.js';
import type { LoopCore } from '../loop/core.js';
import type { LoopEvent } from '../loop/events.js';
import type { HookLists } from '../loop/hooks.js';
import type { LoopConfig, LoopOptions } from '../loop/options.js';
import { lastValueOf } from '../tool/progress.js';
import type { Tool, ToolCall } from '../tool/tool.js';
import { withChosenModel } from './chosen-model.js';
import type { Provider } from './crash-provider.js';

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

/** One life of the agent and its subagents. Once it is dead, none of the host's code is started and no listener hears of it. */
export class Process {
  alive = true;
  readonly #number: number;
  readonly #starts: Start[];
  readonly #provider: Provider;
  /** The tools in flight, each with how long it may be waited for. */
  readonly #running = new Map<Promise<unknown>, number>();

  constructor(number: number, starts: Start[], provider: Provider) {
    this.#number = number;
    this.#starts = starts;
    this.#provider = provider;
  }

  throwIfDead(): void {
    if (!this.alive) throw new Error('crashTest killed this process');
  }

  boot(options: LoopOptions<unknown, unknown>, sessionId: string): AnyLoop {
    const loop: AnyLoop = new ExecutionLoop(options);
    Object.assign(loop.core, this.#watchedCore({ ...loop.core }, [], sessionId));
    return loop;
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
    const mortals = (hooks: readonly unknown[]): unknown[] => hooks.map((hook) => this.#mortal(hook));
    const hooks = Object.fromEntries(Object.entries(config.hooks).map(([name, list]) => [name, mortals(list)]));
    return {
      ...config,
      ...this.#provider.serve(this, path, config, sessionId),
      tools: new Map([...config.tools].map(([name, tool]) => [name, this.#watchedTool(tool, [...path, name])])),
      hooks: withChosenModel(hooks as unknown as HookLists, (model) =>
        this.#provider.repeating(this, model, sessionId),
      ),
      verifiers: config.verifiers.map((verify) => this.#mortal(verify)),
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
    return { ...tool, execute: tool.execute && execute, needsApproval: this.#mortal(tool.needsApproval) };
  }

  #mortal<Hook>(hook: Hook): Hook {
    if (typeof hook !== 'function') return hook;
    return ((...args: unknown[]) => {
      this.throwIfDead();
      return hook(...args);
    }) as Hook;
  }
}
