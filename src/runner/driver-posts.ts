import type { Route, RunMessage, SharedBudget } from '../journal/entry.js';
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
import type { RoundOptions } from './drive-options.js';
import { MessageIds } from './message-ids.js';

/** What a driver's messages depend on. */
interface Settings extends Pick<RoundOptions, 'freshContext' | 'countsAllMessages'> {
  readonly stopWhen: readonly RoundCondition[];
  /** The limits among them that the driver has taken from its loop. */
  readonly ofLoop: SharedBudget['ofLoop'];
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

  /** Whose a run is, and the driver's budget with what the session has spent of it. A user's message refills it. */
  async termsFor(session: AgentSession, trigger: TriggerState | undefined, unattended: boolean): Promise<RunTerms> {
    const { stopWhen, ofLoop, countsAllMessages } = this.#settings;
    const route = { ...this.#settings.route, agentId: session.agentId };
    const limits = budgetOf(stopWhen);
    const budget = limits && { ...limits, ofLoop, spent: NO_USAGE };
    if (!budget || !trigger?.seen || !(unattended || countsAllMessages)) return { route, budget };
    const { usage } = await this.#journals.read(session.sessionId);
    return { route, budget: { ...budget, spent: addUsage(trigger.usage, usageSince(trigger.seen.usage, usage)) } };
  }

  /** Posts a user's message, unless it is a repeat. */
  async postUserMessage(session: AgentSession, message: RunMessage, trigger: TriggerState | undefined): Promise<void> {
    const { content } = message;
    const state = await this.#journals.read(session.sessionId);
    const isMidWork = isUnderWay(state) || Boolean(state.posts?.messages.size) || trigger?.isSettled === false;
    const messageId = message.messageId ?? this.#messageIds.idFor(state, content, isMidWork);
    if (messageId === undefined) return;
    const terms = await this.termsFor(session, trigger, false);
    await postMessage(this.#journals, 'run', session.sessionId, { messageId, content, ...terms }, false);
  }

  /** A run that is under way takes the round's place: its end is the reply. */
  async postRound(round: RoundMessage, trigger: TriggerState | undefined): Promise<void> {
    const { sessionId, idempotencyKey: messageId } = round;
    const state = await this.#journals.read(sessionId);
    if (trigger?.open?.idempotencyKey !== messageId || isUnderWay(state)) return;
    const message = {
      messageId,
      content: userMessage(round.message).content,
      history: this.#settings.freshContext ? [...(state.unread ?? [])] : undefined,
      unattended: true,
      ...(await this.termsFor(round, trigger, true)),
      follows: trigger.seen?.run,
    };
    await postMessage(this.#journals, 'send', sessionId, message, false);
  }

  /** The session has been deleted. */
  forget(sessionId: string): void {
    this.#messageIds.forget(sessionId);
  }
}
