import type { Route, RunMessage } from '../journal/entry.js';
import type { AgentSession } from '../journal/keys.js';
import type { RunTerms } from '../loop/core.js';
import { userMessage } from '../model/message.js';
import { addUsage, NO_USAGE } from '../model/usage.js';
import type { Journals } from '../sessions/journals.js';
import { postMessage } from '../sessions/posting.js';
import { isUnderWay, usageSince } from '../sessions/tree.js';
import { budgetOf } from '../stop/budget.js';
import type { RoundCondition } from '../trigger/conditions.js';
import type { RoundMessage } from '../trigger/options.js';
import type { TriggerState } from '../trigger/state.js';
import { MessageIds } from './message-ids.js';

/** What a driver's messages depend on. */
interface Settings {
  readonly stopWhen: readonly RoundCondition[];
  readonly freshContext: boolean | undefined;
  /** What a message must carry to reach the driver's service. */
  readonly route: Route | undefined;
}

/** Posts a driver's messages to its sessions: those of `driver.run`, and the rounds. */
export class DriverPosts {
  readonly #journals: Journals;
  readonly #settings: Settings;
  readonly #messageIds = new MessageIds();

  constructor(journals: Journals, settings: Settings) {
    this.#journals = journals;
    this.#settings = settings;
  }

  /**
   * Whose a run is, and the driver's budget less what the session has spent of it. Without a `trigger`, as for a user's
   * message, that is all of it.
   */
  async termsFor({ agentId, sessionId }: AgentSession, trigger: TriggerState | undefined): Promise<RunTerms> {
    const route = { ...this.#settings.route, agentId };
    const budget = budgetOf(this.#settings.stopWhen);
    if (!budget || !trigger?.seen) return { route, budget: budget && { ...budget, spent: NO_USAGE } };
    const { usage } = await this.#journals.read(sessionId);
    return { route, budget: { ...budget, spent: addUsage(trigger.usage, usageSince(trigger.seen.usage, usage)) } };
  }

  /** Posts a user's message, unless it is a repeat. */
  async postUserMessage(session: AgentSession, message: RunMessage, trigger: TriggerState | undefined): Promise<void> {
    const { content } = message;
    const state = await this.#journals.read(session.sessionId);
    const isMidWork = isUnderWay(state) || Boolean(state.posts?.messages.size) || trigger?.isSettled === false;
    const messageId = message.messageId ?? this.#messageIds.idFor(state, content, isMidWork);
    if (messageId === undefined) return;
    const terms = await this.termsFor(session, undefined);
    await postMessage(this.#journals, 'run', session.sessionId, { messageId, content, ...terms }, false);
  }

  /** A run that is under way takes the round's place: its end is the reply. */
  async postRound(round: RoundMessage, trigger: TriggerState | undefined): Promise<void> {
    const { sessionId, idempotencyKey: messageId } = round;
    const state = await this.#journals.read(sessionId);
    if (trigger?.open?.idempotencyKey !== messageId || isUnderWay(state)) return;
    // A fresh context would drop a person's message that a failure has kept from the model.
    const isOwed = state.awaitsReply && state.run.ending?.status === 'failed';
    const message = {
      messageId,
      content: userMessage(round.message).content,
      history: this.#settings.freshContext && !isOwed ? [] : undefined,
      unattended: true,
      ...(await this.termsFor(round, trigger)),
      follows: trigger.seen?.run,
    };
    await postMessage(this.#journals, 'send', sessionId, message, false);
  }

  /** The session has been deleted. */
  forget(sessionId: string): void {
    this.#messageIds.forget(sessionId);
  }
}
