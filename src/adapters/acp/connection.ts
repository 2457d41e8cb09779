import { Readable, Writable } from 'node:stream';
import {
  type ClientContext,
  client,
  MessageTooLargeError,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionUpdate,
  type StopReason,
} from '@agentclientprotocol/sdk';
import pTimeout from 'p-timeout';
import { describeError } from '../../index.js';
import { readTail } from '../node/run-command.js';
import { type Command, describeExit, type RunningCommand, startCommand } from '../node/start-command.js';
import { AgentError } from './errors.js';
import { screenMessages } from './incoming.js';

export interface Launch {
  readonly command: Command;
  readonly dir: string;
  readonly env: NodeJS.ProcessEnv;
}

export interface AgentListener {
  onUpdate(update: SessionUpdate): void;
  onRequest(request: RequestPermissionRequest): Promise<RequestPermissionResponse>;
}

/** Leaves time for `npx` to fetch the agent. */
const START_MS = 120_000;
/** How long the agent has to end its turn when it is told to, and then to exit. */
const GRACE_MS = { cancel: 5000, exit: 1000 };
const STDERR_CHARS = 2000;
const AUTH_REQUIRED = -32000;
const SILENT = 'The agent did not open a session. Check that its command starts it in ACP mode';

interface Session {
  readonly agent: ClientContext;
  readonly sessionId: string;
}

/** One process of the agent, with one session in it. The first prompt starts it. */
export class Connection {
  /** What the agent calls itself. */
  name: string | undefined;
  readonly #launch: Launch;
  readonly #listener: AgentListener;
  readonly #killing = new AbortController();
  #starting: Promise<RunningCommand> | undefined;
  #stderr: Promise<{ readonly text: string }> | undefined;
  #session: Session | undefined;
  #cancelTimer: NodeJS.Timeout | undefined;

  constructor(launch: Launch, listener: AgentListener) {
    this.#launch = launch;
    this.#listener = listener;
  }

  get isOpen(): boolean {
    return this.#session !== undefined;
  }

  /** Rejects with the agent's own error if it gave one, and otherwise with an `AgentError`. */
  async prompt(text: string): Promise<StopReason> {
    try {
      this.#session ??= await pTimeout<Session>(this.#open(), {
        milliseconds: START_MS,
        message: new AgentError(SILENT),
      });
      const { agent, sessionId } = this.#session;
      return (await agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] })).stopReason;
    } catch (error) {
      if (this.#cancelTimer) return 'cancelled';
      throw await this.#explain(error);
    } finally {
      clearTimeout(this.#cancelTimer);
      this.#cancelTimer = undefined;
    }
  }

  /** Ends the prompt that is under way. An agent that does not heed this is killed. */
  cancel(): void {
    const session = this.#session;
    session?.agent.notify('session/cancel', { sessionId: session.sessionId }).catch(() => {});
    this.#cancelTimer ??= setTimeout(() => this.#killing.abort(), session ? GRACE_MS.cancel : 0);
  }

  /** Resolves to how the agent ended, once all that it started has ended too. Never rejects. */
  async close(): Promise<string | undefined> {
    const timer = setTimeout(() => this.#killing.abort(), GRACE_MS.exit);
    try {
      const running = await this.#starting;
      running?.stdin.end();
      const exit = await running?.ended;
      return exit && describeExit(exit);
    } catch {
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }

  async #open(): Promise<Session> {
    const { command, dir, env } = this.#launch;
    this.#starting = startCommand(command, { dir, env, keepsDaemons: false, signal: this.#killing.signal });
    const { stdin, stdout, stderr } = await this.#starting.catch((error: unknown) => {
      throw new AgentError(`The agent could not be started: ${describeError(error)}`);
    });
    this.#stderr = readTail([stderr], STDERR_CHARS);
    const { readable, writable } = ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout) as ReadableStream);
    const { agent } = client({ name: 'loopwright' })
      .onNotification('session/update', ({ params }) => this.#listener.onUpdate(params.update))
      .onRequest('session/request_permission', ({ params }) => this.#listener.onRequest(params))
      .connect({ readable: readable.pipeThrough(screenMessages()), writable });

    const hello = await agent.request('initialize', { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} });
    if (hello.protocolVersion !== PROTOCOL_VERSION) {
      throw new AgentError(`The agent does not speak version ${PROTOCOL_VERSION} of the Agent Client Protocol`);
    }
    this.name = hello.agentInfo?.name;
    const { sessionId } = await agent.request('session/new', { cwd: dir, mcpServers: [] });
    this.#killing.signal.throwIfAborted();
    return { agent, sessionId };
  }

  async #explain(error: unknown): Promise<unknown> {
    if (error instanceof RequestError && this.#session && error.code !== AUTH_REQUIRED) return withDetails(error);
    const exit = await this.close();
    const stage = this.#session ? 'in the middle of its turn' : 'before it had opened a session';
    const failure = new AgentError(problemOf(error) ?? `The agent ended (${exit}) ${stage}`);
    failure.stderr = (await this.#stderr)?.text ?? '';
    return failure;
  }
}

/** Any other error says only that the connection broke. */
function problemOf(error: unknown): string | undefined {
  if (error instanceof RequestError)
    return `The agent refused to work. Check that it is logged in. ${describeError(withDetails(error))}`;
  return error instanceof AgentError || error instanceof MessageTooLargeError ? error.message : undefined;
}

/** An agent's message is often only "Internal error", with the cause in its data. */
function withDetails(error: RequestError): RequestError {
  const { details, message = details } = Object(error.data) as { details?: unknown; message?: unknown };
  return typeof message === 'string' ? Object.assign(error, { cause: message }) : error;
}
