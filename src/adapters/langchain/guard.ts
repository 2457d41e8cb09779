import { z } from 'zod/v3';
import { type Guard, type GuardAdapterOptions, type GuardConditions, StoppedError } from '../../index.js';
import { guardMaker, PlacedNudges, textIn } from '../../stop/guard-adapter.js';
import {
  type Message,
  noteCounts,
  readReply,
  readStep,
  runSoFar,
  sameKindAs,
  stopIn,
  stopMessage,
} from './messages.js';

/** Where a run begins in its thread. It is checkpointed, and within one `invoke` it is one object, which names the run. */
interface RunStart {
  /** The id of the last message before the run. */
  readonly after?: string | undefined;
}

interface State {
  readonly messages: readonly Message[];
  readonly _loopwrightRun?: RunStart | undefined;
}

/** A middleware for `createAgent`. It serves any number of runs, also at once. */
export interface LangChainGuard<Reason extends string = string> {
  /** The middleware's name. */
  readonly name: 'loopwright-guard';
  /** LangChain calls it when a run begins. */
  readonly beforeAgent: (state: Pick<State, 'messages'>) => Record<never, never>;
  /** LangChain calls it for each model call. */
  readonly wrapModelCall: <
    Request extends { readonly messages: Message[]; readonly state: Pick<State, 'messages'> },
    Reply extends Message,
  >(
    request: Request,
    handler: (request: Request) => Reply | Promise<Reply>,
  ) => Promise<Reply>;
  /** What stopped a run, given what `invoke` returned or the thread's state. */
  stopOf(result: Pick<State, 'messages'>): Guard<Reason>['stop'];
}

interface Run {
  readonly guard: Guard;
  readonly placed: PlacedNudges<Message>;
  /** The reply whose results the guard has yet to see. */
  reply?: Message | undefined;
}

/**
 * Makes a middleware that applies stop conditions to LangChain's `createAgent`. It is tested with `langchain` 1.6. It
 * takes one condition or a list, and adds none of the loop's default conditions. Make it once, and each run gets its
 * own counts. List it after a middleware that retries or changes the model, so that it counts every reply.
 *
 * A stopped run ends with an AI message that says why. The calls of the reply that spends a budget do not run.
 * `timeoutMs` is checked between calls. If a condition holds before a thread's first reply, `invoke` rejects with an
 * error whose `cause` is a `StoppedError`. A nudge is a user message, and stays in the prompt for the rest of the run.
 *
 * Each new message on a thread begins a new run. A run that is resumed from a checkpoint keeps its usage and its count
 * of steps, and starts its clock and a `judge`'s count again. `recursionLimit` still holds, and the guard uses one node
 * of it in each run.
 */
export function langChainGuard<Reason extends string, Context = unknown>(
  conditions: GuardConditions<Reason, Context>,
  options: GuardAdapterOptions<Context> = {},
): LangChainGuard<Reason> {
  const makeGuard = guardMaker('langChainGuard', conditions, options);
  const runs = new WeakMap<RunStart, Run>();

  /** A run that is resumed from a checkpoint gets its earlier steps from the thread. */
  const runOf = ({ messages, _loopwrightRun: start = {} }: State): Run => {
    const known = runs.get(start);
    if (known) return known;
    const own = messages.findLastIndex(({ id }) => id === start.after) + 1;
    const task = textIn(messages.slice(0, own || 1).findLast(({ type }) => type === 'human')?.content);
    const { steps, usage } = runSoFar(messages.slice(own));
    const guard = makeGuard({ task, steps });
    if (usage) guard.addUsage(usage);
    const run = { guard, placed: new PlacedNudges<Message>(({ id }) => id) };
    runs.set(start, run);
    return run;
  };

  const middleware: LangChainGuard<Reason> = {
    name: 'loopwright-guard',
    beforeAgent: ({ messages }) => ({ _loopwrightRun: { after: messages.at(-1)?.id } }),
    // A hook before or after the model call would be a further node, which counts towards `recursionLimit`.
    async wrapModelCall(request, handler) {
      type Reply = Awaited<ReturnType<typeof handler>>;
      const { messages } = request.state;
      const run = runOf(request.state);
      const { guard, placed, reply: earlier } = run;
      const lastReply = messages.findLastIndex(({ type }) => type === 'ai');
      run.reply = undefined;
      const { stop, nudges } = await (earlier
        ? guard.step(readStep(earlier, messages.slice(lastReply + 1)))
        : guard.check());
      if (stop) {
        const sample = earlier ?? messages[lastReply];
        if (!sample) throw new StoppedError(stop);
        return stopMessage(stop, sample, false) as Reply;
      }

      const told = nudges.map((content) => {
        const human = messages.find(({ type }) => type === 'human');
        return human ? sameKindAs(human, { content }) : { type: 'human', content };
      });
      const reply = await handler({ ...request, messages: placed.addTo(request.messages, told) });
      // A structured response is no message, and ends the run.
      if (reply.type !== 'ai') return reply;
      run.reply = reply;
      const verdict = await guard.beforeTools(readReply(reply));
      noteCounts(reply, guard);
      return verdict.stop ? (stopMessage(verdict.stop, reply, true) as Reply) : reply;
    },
    stopOf: ({ messages }) => stopIn(messages.at(-1)) as Guard<Reason>['stop'],
  };
  // LangChain keeps a key that begins with _ out of the agent's input and output. So it is left out of the type too.
  // It also derives a new schema from this one at every step, which version 4 of zod would compile each time.
  return Object.assign(middleware, { stateSchema: z.object({ _loopwrightRun: z.unknown() }) });
}
