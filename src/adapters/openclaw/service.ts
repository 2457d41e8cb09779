import { AsyncResource } from 'node:async_hooks';
import { join } from 'node:path';
import { type AgentSession, AutonomousTrigger, type RoundMessage, roundCondition } from '../../index.js';
import { printable } from '../../support/text.js';
import { FileCheckpointStore, stopFiles, triggerLog } from '../node/index.js';
import { isDamagedRecords, repairAdvice } from './damaged-records.js';
import { describeSafely } from './gateway.js';
import type { AgentEvent, HostConfig, IncomingMessage, MessageContext, PluginApi } from './host.js';
import { PLUGIN, type Settings } from './manifest.js';
import { type RunNote, replyOf, sessionOf } from './runs.js';
import { RoundSender } from './sender.js';
import { belongsToPerson, isGroup } from './session-kinds.js';
import { dataDir, readSettings, triggerOptionsOf } from './settings.js';

/** Joins a running gateway to a trigger. It lives from the service's `start` to its `stop`. */
export class LoopService {
  readonly trigger: AutonomousTrigger;
  readonly settings: Settings;
  readonly #api: PluginApi;
  readonly #config: HostConfig;
  readonly #sender: RoundSender;
  /** The sessions whose round will have no reply of its own, since another run takes its place. */
  readonly #cutOff = new Set<string>();

  constructor(api: PluginApi, config: HostConfig) {
    const stateDir = api.runtime.state.resolveStateDir();
    this.#api = api;
    this.#config = config;
    this.#sender = new RoundSender(config);
    this.settings = readSettings(api);
    const { stopWhen = [], ...options } = triggerOptionsOf(api, this.settings);
    this.trigger = new AutonomousTrigger({
      ...options,
      // A stored countdown may belong to a session that the settings no longer admit.
      stopWhen: [roundCondition('not_configured', (session) => this.refusal(session)), ...stopWhen],
      // A timer set during a run inherits that run's authority, which has expired by the time it fires.
      send: AsyncResource.bind((round: RoundMessage) => this.#sender.send(round)),
      retry: this.#sender.retry,
      stopFlag: stopFiles(stateDir),
      store: new FileCheckpointStore(join(dataDir(api), 'sessions')),
    });
    this.trigger.on('*', triggerLog(stateDir));
    this.trigger.on('skipped-no-gateway-config', (event) => this.#logError(event.detail, event));
  }

  async stop(): Promise<void> {
    await this.#sender.stop();
    await this.trigger.close();
  }

  /** Why a session does not loop, or without a `sessionId`, why none of an agent's does. */
  refusal({ agentId, sessionId }: { agentId: string; sessionId?: string | undefined }): string | undefined {
    const { defaultMessage, agents = {}, workspaces = {}, groups } = this.settings;
    if (!defaultMessage && ![agents, workspaces].some((ids) => Object.hasOwn(ids, agentId))) {
      return `The config has no message for ${printable(agentId)}: set \`agents\`, \`workspaces\` or \`defaultMessage\``;
    }
    if (sessionId === undefined) return undefined;
    const session = { agentId, sessionId };
    if (!belongsToPerson(this.#api, session))
      return "Only a person's chat loops, and this session is not known to be one";
    return isGroup(session) && !groups ? 'Group chats loop only with `groups: true` in the config' : undefined;
  }

  /** If a session's records are damaged: how, and what to do about it. */
  describeDamagedRecords(session: AgentSession): Promise<string | undefined> {
    return this.trigger.status(session).then(
      () => undefined,
      (error: unknown) => (isDamagedRecords(error) ? this.#explain(error, session) : undefined),
    );
  }

  /** Some messages start no run, such as commands and talk in a group. Those that do are caught by `runStarted`. */
  messageReceived({ content, from }: IncomingMessage, context: MessageContext): void {
    this.#tellTrigger(sessionOf(context), async (session) => {
      if (/^\s*\/stop(?:@\w+)?\s*$/i.test(content)) {
        if (await this.#mayCommand(session, context, from)) await this.#endLoop(session);
      } else if (!/^\s*\//.test(content) && !isGroup(session)) await this.trigger.userMessage(session);
    });
  }

  sessionReset(session: AgentSession | undefined): void {
    this.#tellTrigger(session, (known) => this.#endLoop(known));
  }

  runStarted({ origin, session }: RunNote): void {
    this.#tellTrigger(session, async () => {
      if (origin === 'user') await this.trigger.userMessage(session);
      if (origin === 'follow-up' && (await this.#isKnown(session))) await this.trigger.agentStarted(session);
    });
  }

  runSettled(event: AgentEvent, { origin, session, work }: RunNote): void {
    this.#tellTrigger(session, async () => {
      const reply = replyOf(event, work);
      const key = JSON.stringify(session);
      if (origin === 'loop' && !reply) this.#cutOff.add(key);
      if (!reply || origin === 'background' || (origin === 'follow-up' && !(await this.#isKnown(session)))) return;
      const detail = event.data.error ? describeSafely(this.#config, event.data.error) : undefined;
      const takesOver = this.#cutOff.delete(key);
      await this.trigger.agentEnded({ ...session, ...reply, detail, aside: origin === 'follow-up' && !takesOver });
    });
  }

  /** A follow-up may continue a loop but not begin one, since a heartbeat's subagent has a follow-up too. */
  async #isKnown(session: AgentSession): Promise<boolean> {
    return (await this.trigger.status(session)).reason !== 'new';
  }

  #endLoop({ agentId, sessionId }: AgentSession): Promise<void> {
    return this.trigger.agentEnded({ agentId, sessionId, outcome: 'aborted' });
  }

  /** The message hook fires before OpenClaw has decided whether the sender may give commands. */
  async #mayCommand(
    session: AgentSession,
    { channelId, accountId, senderId }: MessageContext,
    from: string | undefined,
  ): Promise<boolean> {
    const { resolveCommandAuthorization } = await import('openclaw/plugin-sdk/command-auth-native');
    const ctx = { Provider: channelId, AccountId: accountId, SenderId: senderId, From: from };
    // A direct message has passed the channel's allowlist by now. A group's member need not be on it.
    const commandAuthorized = !isGroup(session);
    return resolveCommandAuthorization({ ctx, cfg: this.#config, commandAuthorized }).isAuthorizedSender;
  }

  /** Hooks do not wait for the trigger, and never throw into a run. */
  #tellTrigger(session: AgentSession | undefined, tell: (session: AgentSession) => Promise<void>): void {
    if (!session) return;
    const tellIfAdmitted = async (): Promise<void> => (this.refusal(session) ? undefined : tell(session));
    tellIfAdmitted().catch((error: unknown) => this.#logError(error, session));
  }

  #logError(error: unknown, session: AgentSession): void {
    this.#api.logger.error(`${PLUGIN.id}: ${this.#explain(error, session)}`);
  }

  #explain(error: unknown, session: AgentSession): string {
    const cause = printable(describeSafely(this.#config, error), 500);
    return isDamagedRecords(error) ? `${cause}. ${printable(repairAdvice(session), 500)}` : cause;
  }
}
