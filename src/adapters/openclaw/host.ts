// The parts of OpenClaw's plugin API that the plugin uses, as of OpenClaw 2026.9.6.

export interface HostConfig {
  readonly agents?: { readonly entries?: object; readonly list?: readonly { readonly id: string }[] };
  readonly gateway?: {
    readonly mode?: string;
    readonly auth?: { readonly token?: unknown; readonly password?: unknown };
  };
  readonly plugins?: {
    readonly allow?: readonly string[];
    readonly deny?: readonly string[];
    readonly entries?: Readonly<
      Record<string, { readonly enabled?: boolean; readonly hooks?: { readonly allowConversationAccess?: boolean } }>
    >;
  };
}

export interface RunContext {
  readonly runId?: string;
  readonly agentId?: string;
  readonly sessionKey?: string;
  readonly trigger?: string;
  readonly inputProvenance?: { readonly kind: string };
}

/** OpenClaw's record of how a session came to be. */
export interface SessionEntry {
  readonly createdVia?: string;
  readonly createdActor?: { readonly type: string };
}

export interface MessageContext {
  readonly sessionKey?: string;
  readonly channelId?: string;
  readonly accountId?: string;
  readonly senderId?: string;
}

export interface IncomingMessage {
  readonly content: string;
  readonly from?: string;
}

export interface HistoryPart {
  readonly type?: string;
  readonly text?: string;
  readonly name?: string;
  readonly arguments?: unknown;
}

export interface HistoryMessage {
  readonly role?: string;
  readonly timestamp?: number;
  readonly content?: string | readonly HistoryPart[];
  readonly usage?: {
    readonly input?: number;
    readonly output?: number;
    readonly cacheRead?: number;
    readonly cacheWrite?: number;
    readonly cost?: { readonly total?: number };
  };
}

export interface AgentEvent extends RunContext {
  readonly runId: string;
  readonly stream: string;
  readonly data: {
    readonly phase?: string;
    readonly executionSettled?: boolean;
    readonly aborted?: boolean;
    readonly stopReason?: string;
    readonly error?: unknown;
    readonly terminalReply?: { readonly text?: string };
  };
}

interface Hooks {
  before_agent_run(event: unknown, context: RunContext): void;
  agent_end(event: { readonly messages: readonly HistoryMessage[]; durationMs?: number }, context: RunContext): void;
  message_received(event: IncomingMessage, context: MessageContext): void;
  before_reset(event: unknown, context: RunContext): void;
}

export interface CommandContext extends RunContext {
  readonly args?: string;
  readonly isAuthorizedSender: boolean;
}

/** A `commander` command. */
export interface CliCommand {
  command(usage: string): CliCommand;
  description(text: string): CliCommand;
  option(flags: string, description: string): CliCommand;
  action<Args extends unknown[]>(run: (...args: Args) => Promise<void>): CliCommand;
}

export interface PluginApi {
  readonly config: HostConfig;
  readonly pluginConfig?: unknown;
  readonly logger: { error(message: string): void };
  readonly runtime: {
    readonly agent: {
      resolveAgentWorkspaceDir(config: HostConfig, agentId: string): string;
      readonly session: { getSessionEntry(query: { agentId: string; sessionKey: string }): SessionEntry | undefined };
    };
    readonly events: { onAgentEvent(listener: (event: AgentEvent) => void): () => void };
    readonly state: { resolveStateDir(): string };
  };
  resolvePath(path: string): string;
  on<Name extends keyof Hooks>(name: Name, hook: Hooks[Name]): void;
  registerService(service: {
    readonly id: string;
    start(context: { readonly config: HostConfig }): Promise<void>;
    stop(): Promise<void>;
  }): void;
  registerCommand(command: {
    readonly name: string;
    readonly description: string;
    readonly acceptsArgs: boolean;
    readonly requireAuth: boolean;
    handler(context: CommandContext): Promise<{ text: string }>;
  }): void;
  registerGatewayMethod(
    name: string,
    handler: (call: {
      readonly params: unknown;
      respond(ok: boolean, payload?: unknown, error?: { code: string; message: string }): void;
    }) => Promise<void>,
    options: { readonly scope: string },
  ): void;
  registerCli(add: (context: { readonly program: CliCommand }) => void, options: { descriptors: object[] }): void;
}
