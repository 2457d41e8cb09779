import {
  type Guard,
  type GuardAdapterOptions,
  type GuardConditions,
  type GuardVerdict,
  StoppedError,
} from '../../index.js';
import { guardMaker, stopText, textIn } from '../../stop/guard-adapter.js';
import { checkOptions, objectWith } from '../../support/options.js';
import type { Awaitable } from '../../support/scope.js';
import { type Reply, type Result, readCalls, readReply, readUsage } from './messages.js';

/** What is used of pi's `Agent`, beside its hooks. */
interface PiAgent {
  abort(): void;
  waitForIdle(): Promise<void>;
  hasQueuedMessages(): boolean;
}

type Hook<Given, Answer> = ((given: Given, signal: AbortSignal) => Awaitable<Answer | undefined>) | undefined;
type AgentContext = { readonly messages: readonly { readonly role: string; readonly content?: unknown }[] };
type Ending = { readonly terminate?: boolean | undefined };

interface Hooks {
  prepareRequest: Hook<{ context: AgentContext }, { context?: AgentContext }>;
  beforeToolCall: Hook<{ assistantMessage: Reply }, Ending & { block?: boolean; reason?: string }>;
  afterToolCall: Hook<{ result: Ending }, Ending>;
  finishTurn: Hook<{ message: Reply; toolResults: Result[] }, { action: 'continue' | 'end' }>;
}

/** Stop conditions on a pi `Agent`. */
export interface PiGuard<Reason extends string = string> {
  /** What stopped the agent's latest run. */
  readonly stop: Guard<Reason>['stop'];
}

/** One `prompt` or `continue`. */
class Run<Reason extends string> {
  /** What the user said before the turn's reply. */
  user = '';
  nudges: readonly string[] = [];
  /** How many of the turn's calls have asked pi to end the run. */
  endingCalls = 0;
  /** The check before the turn's calls. */
  beforeTools: Promise<GuardVerdict<Reason>> | undefined;
  /** Counts a turn that looked like the last. No check follows a final answer, so that waits until the run goes on. */
  countTurn: (() => Promise<GuardVerdict<Reason>>) | undefined;
  readonly guard: Guard<Reason>;
  /** pi makes one for each run. */
  readonly signal: AbortSignal;

  constructor(guard: Guard<Reason>, signal: AbortSignal) {
    this.guard = guard;
    this.signal = signal;
  }
}

const agentOption = objectWith('an Agent of pi-agent-core', 'abort', 'waitForIdle', 'hasQueuedMessages');

/** Applies these conditions to every run of `agent`. It wraps the agent's hooks, so set your own first. */
export function piGuard<Reason extends string, Context = unknown>(
  agent: PiAgent,
  conditions: GuardConditions<Reason, Context>,
  options: GuardAdapterOptions<Context> = {},
): PiGuard<Reason> {
  checkOptions('piGuard: agent', agentOption, agent);
  const makeGuard = guardMaker('piGuard', conditions, options);
  const hooks = agent as PiAgent & Hooks;
  const { prepareRequest, beforeToolCall, afterToolCall, finishTurn } = hooks;
  let run: Run<Reason>;

  const begin = (task: string, signal: AbortSignal): Run<Reason> => {
    const guard = makeGuard({ task, signal });
    guard.signal.addEventListener('abort', () => agent.abort());
    void agent.waitForIdle().then(() => guard.close());
    return Object.assign(new Run(guard, signal), { countTurn: () => guard.check() });
  };

  hooks.prepareRequest = async (request, signal) => {
    const { messages } = request.context;
    const said = messages.slice(messages.findLastIndex(({ role }) => role !== 'user' && role !== 'system') + 1);
    const user = said.flatMap(({ role, content }) => (role === 'user' ? textIn(content) : [])).join('\n');
    const isFirst = run?.signal !== signal;
    if (isFirst) run = begin(user, signal);
    if (run.countTurn) run.nudges = (await run.countTurn()).nudges;
    if (run.guard.stop) throw new StoppedError(run.guard.stop);
    run.user = isFirst ? '' : user;
    run.endingCalls = 0;
    run.beforeTools = run.countTurn = undefined;

    const update = prepareRequest && (await prepareRequest(request, signal));
    if (run.nudges.length === 0) return update;
    const context = update?.context ?? request.context;
    const told = run.nudges.map((content) => ({ role: 'user', content, timestamp: Date.now() }));
    return { ...update, context: { ...context, messages: [...context.messages, ...told] } };
  };

  hooks.beforeToolCall = async (call, signal) => {
    run.beforeTools ??= run.guard.beforeTools(readReply(call.assistantMessage, run.user));
    const { stop } = await run.beforeTools;
    if (stop) return { block: true, reason: `Not run. ${stopText(stop)}` };
    const decision = beforeToolCall && (await beforeToolCall(call, signal));
    if (decision?.block && decision.terminate) run.endingCalls++;
    return decision;
  };

  hooks.afterToolCall = async (call, signal) => {
    const change = afterToolCall && (await afterToolCall(call, signal));
    if (change?.terminate ?? call.result.terminate) run.endingCalls++;
    return change;
  };

  hooks.finishTurn = async (turn, signal) => {
    const decision = finishTurn && (await finishTurn(turn, signal));
    const { message, toolResults } = turn;
    if (decision?.action === 'end' || message.stopReason === 'error' || message.stopReason === 'aborted')
      return decision;
    const { guard, user } = run;
    for (const { usage } of toolResults) if (usage) guard.addUsage(readUsage(usage));
    const calls = readCalls(message, toolResults);
    const countTurn = (): Promise<GuardVerdict<Reason>> =>
      guard.step(run.beforeTools ? { calls } : { ...readReply(message, user), calls });
    if (toolResults.length > run.endingCalls || decision?.action === 'continue' || agent.hasQueuedMessages())
      run.nudges = (await countTurn()).nudges;
    else run.countTurn = countTurn;
    // After an abort, pi goes on to write the `aborted` message that its users look for.
    return guard.stop && !signal.aborted ? { action: 'end' } : decision;
  };

  return {
    get stop() {
      return run?.guard.stop;
    },
  };
}
