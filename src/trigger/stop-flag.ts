import type { AgentSession } from '../journal/keys.js';
import { callHook } from '../support/call-hook.js';
import { type Awaitable, Scope } from '../support/scope.js';

/**
 * A switch for each agent, outside the trigger. While it is set, none of that agent's sessions is sent anything. It is
 * read after each reply and before each send, and then once a second while it is set.
 */
export interface StopFlag {
  /** If it throws, or takes more than five seconds, the flag counts as set. */
  isSet(agentId: string): Awaitable<boolean>;
}

const POLL_MS = 1000;
const CHECK_TIMEOUT_MS = 5000;

/** Reads the stop flag, and polls it once for each agent that has stopped sessions. */
export class FlagWatcher {
  readonly #flag: StopFlag | undefined;
  readonly #scope: Scope;
  readonly #onCleared: (session: AgentSession) => void;
  readonly #agents = new Map<string, { readonly sessionIds: Set<string>; readonly polling: Scope }>();

  constructor(flag: StopFlag | undefined, scope: Scope, onCleared: (session: AgentSession) => void) {
    this.#flag = flag;
    this.#scope = scope;
    this.#onCleared = onCleared;
  }

  async isSet(agentId: string, scope: Scope, onError?: (error: unknown) => void): Promise<boolean> {
    try {
      return Boolean(await callHook('The stop flag', scope, CHECK_TIMEOUT_MS, () => this.#flag?.isSet(agentId)));
    } catch (error) {
      scope.throwIfAborted();
      onError?.(error);
      return true;
    }
  }

  add({ agentId, sessionId }: AgentSession): void {
    const known = this.#agents.get(agentId);
    if (known) return void known.sessionIds.add(sessionId);
    const agent = { sessionIds: new Set([sessionId]), polling: new Scope(this.#scope) };
    this.#agents.set(agentId, agent);
    // It rejects only when its scope aborts.
    this.#poll(agentId, agent.sessionIds, agent.polling).catch(() => undefined);
  }

  remove({ agentId, sessionId }: AgentSession): void {
    const agent = this.#agents.get(agentId);
    if (!agent?.sessionIds.delete(sessionId) || agent.sessionIds.size > 0) return;
    this.#agents.delete(agentId);
    agent.polling.abort(undefined);
    agent.polling.close();
  }

  async #poll(agentId: string, sessionIds: ReadonlySet<string>, polling: Scope): Promise<void> {
    do await polling.sleep(POLL_MS);
    while (await this.isSet(agentId, polling));
    polling.throwIfAborted();
    this.#agents.delete(agentId);
    polling.close();
    for (const sessionId of sessionIds) this.#onCleared({ agentId, sessionId });
  }
}
