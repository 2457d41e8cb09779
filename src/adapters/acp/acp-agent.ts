import { resolve } from 'node:path';
import {
  ExecutionLoop,
  errorThreshold,
  type Hooks,
  type JsonObject,
  MemoryCheckpointStore,
  maxIterations,
  RetryPolicy,
  timeoutMs,
  tool,
} from '../../index.js';
import { hasCode } from '../../support/errors.js';
import { checkOptions } from '../../support/options.js';
import { CALL_KINDS, type CallKind, READING } from './call-kinds.js';
import { AgentError } from './errors.js';
import { type AcpAgentOptions, optionsSchema } from './options.js';
import { SessionAgent, type Shared } from './session-agent.js';
import { WorkTimer } from './work-timer.js';

/** A coding agent, as a loop. */
export interface AcpAgent {
  /** Each run is one turn of a new process of the agent. Give it to `driveLoop`, or call `run` yourself. */
  readonly loop: ExecutionLoop;
  /** Cancels the turns, and resolves once no process is left. Call a driver's `close` first, and await both together. */
  close(): Promise<void>;
}

interface Session {
  readonly agent: SessionAgent;
  readonly timer: WorkTimer;
  isRunning: boolean;
}

/** Failing commands are the usual state of coding, so only a long row of them ends a turn. */
const MAX_FAILED_STEPS = 25;
/** No condition is checked while a request waits for a person, yet the agent may work on beside it. */
const MAX_UNWATCHED_CALLS = 50;

/** The agent retries its own requests, and a new turn is the driver's to begin. */
const MODEL_RETRY = new RetryPolicy({
  maxRetries: 0,
  classify: (error) => (error instanceof AgentError ? { kind: 'permanent' } : undefined),
});
/** A call's error is the output of a command, in which a status or a code means nothing. */
const TOOL_RETRY = new RetryPolicy({
  maxRetries: 0,
  classify: (error) => ({ kind: 'permanent', outcomeUnknown: hasCode(error, 'outcome_unknown') }),
});

/**
 * Puts a coding agent that speaks the Agent Client Protocol under a loop's journal, conditions and approvals. It is not a
 * sandbox: the agent decides what it asks about, and a call that does not ask is only recorded.
 *
 * **Calls.** A call's kind is its tool's name. Its input has the agent's `title` and `input`, and `asks` if it asked for
 * permission. A long call is `unknown` while later calls pass it, and gets its outcome when it ends. Keys are masked in
 * all that is stored, except in a request that a person must judge. The agent's stderr is never stored.
 *
 * **Permissions.** A permission holds for one call, so a request that offers only "always allow" is refused. If you
 * approve after a restart, the new agent is granted the very same request once. An agent that works on beside a waiting
 * request is cancelled after 50 calls, and a new one takes over when you answer.
 *
 * **Costs.** Each cost is stored as the agent reports it, or with the session's next run if none is open. A turn that ends
 * with no cost in US dollars is unpriced, which stops a money limit. So is a turn that is killed before it reports a cost,
 * except for the first in a session, whose cost goes uncounted.
 *
 * **Usage limits.** The run pauses until the limit resets. A time of day with no zone is taken as this machine's. With no
 * time, the wait doubles from 5 seconds to 15 minutes. If an agent that has worked before fails at the start of a turn,
 * its provider is taken to be down.
 *
 * **Processes.** A turn is cancelled after 25 failed steps in a row. No process outlives its turn, not even a server that
 * the agent started. `shellTool` says how that works on each system.
 */
export function acpAgent(options: AcpAgentOptions): AcpAgent {
  const { command, dir, env = process.env, allow, ...limits } = checkOptions('acpAgent', optionsSchema, options);
  const sessions = new Map<string, Session>();
  let isClosed = false;

  const of = (sessionId: string): Session => {
    let session = sessions.get(sessionId);
    if (!session) {
      const agent = new SessionAgent(sessionId, shared);
      session = { agent, timer: new WorkTimer(() => void agent.cancel()), isRunning: true };
      sessions.set(sessionId, session);
      if (isClosed) void agent.close();
    }
    return session;
  };

  const toolOf = (kind: CallKind) =>
    tool<JsonObject>({
      input: { type: 'object' },
      retry: TOOL_RETRY,
      needsApproval: (input, { sessionId, callId }) => of(sessionId).agent.needsApproval(kind, input, callId),
      execute: (input, call) => of(call.sessionId).agent.execute(kind, input, call),
    });

  // The loop's own deadline would end the run at once, before the agent has told what the turn cost.
  const beforeModel: Hooks['beforeModel'] = (run) => {
    const { agent, timer } = of(run.sessionId);
    const leftMs = limits.timeoutMs - run.elapsedMs;
    if (leftMs <= 0 && !agent.hasTurn)
      return { stop: 'timeout', detail: `Reached ${limits.timeoutMs} ms of working time` };
    timer.start(leftMs);
    return { model: (request, { signal }) => agent.reply(run, request, signal) };
  };

  const loop: ExecutionLoop = new ExecutionLoop({
    name: 'coding-agent',
    model: () => Promise.reject(new Error('Each session has a model of its own, which beforeModel gives')),
    tools: Object.fromEntries(CALL_KINDS.map((kind) => [kind, toolOf(kind)])),
    hooks: [{ beforeModel }],
    store: options.store,
    stopWhen: [maxIterations(limits.maxSteps), timeoutMs(Infinity), errorThreshold(MAX_FAILED_STEPS)],
    overrides: { stopWhen: options.stopWhen },
    wrapUp: { message: 'A limit was reached, so the turn is cancelled.' },
    retry: { model: MODEL_RETRY },
    concurrency: Infinity,
    idleTimeoutMs: Infinity,
    compaction: false,
  });

  const shared: Shared = {
    settings: { command, dir: resolve(dir), env, allowed: [...READING, ...allow] },
    store: options.store ?? new MemoryCheckpointStore(),
    sessions: loop.sessions,
    hasWorked: false,
  };

  loop.on('start', ({ sessionId, resumed }) => {
    const session = of(sessionId);
    session.isRunning = true;
    session.agent.limitUnwatchedCalls(Infinity);
    if (resumed) return session.timer.resume();
    // A person's message may have taken the place of a paused run.
    session.agent.dropTurn();
    session.agent.approved.clear();
  });
  loop.on('observe', ({ sessionId, callId, output }) => of(sessionId).agent.onResult(callId, output));
  loop.on('end', async ({ sessionId, result }) => {
    const session = of(sessionId);
    session.isRunning = false;
    session.timer.pause();
    session.agent.costs.close();
    if (result.reason === 'approval')
      return session.agent.limitUnwatchedCalls(Math.min(MAX_UNWATCHED_CALLS, limits.maxSteps - result.iterations));
    session.agent.dropTurn();
    await session.agent.cancel();
    if (!session.isRunning && session.agent.isEmpty) sessions.delete(sessionId);
  });

  return {
    loop,
    async close(): Promise<void> {
      isClosed = true;
      await Promise.all([...sessions.values()].map(({ agent }) => agent.close()));
    },
  };
}
