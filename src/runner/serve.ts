import * as z from 'zod/mini';
import { ActiveRun } from '../loop/active-run.js';
import type { LoopCore } from '../loop/core.js';
import { endUnopened } from '../loop/lifecycle.js';
import { type RunResult, storeFailure } from '../loop/result.js';
import type { Request } from '../loop/task.js';
import type { Sessions } from '../sessions/sessions.js';
import { abortSignal, amount, callback, checkOptions } from '../support/options.js';
import { errorReporter } from '../support/report-error.js';
import { LocalService } from './local-service.js';
import { ContextError, type OutageOptions, Runner, type WithContextSource } from './runner.js';

/** Options of `loop.serve`. */
export type ServeOptions<Context = unknown> = WithContextSource<Context> &
  OutageOptions & {
    /** Hears of a failure of the store or of `context`, which is tried again. Default: a line on `console.error`. */
    readonly onError?: ((error: unknown) => void) | undefined;
  };

/** Options of `loop.resumeAll`. */
export type ResumeAllOptions<Context = unknown> = WithContextSource<Context> &
  OutageOptions & {
    /** Ends the runs at once, as `user_interrupted`. */
    readonly signal?: AbortSignal | undefined;
  };

/** A loop that is serving its store. It keeps the process alive until it is closed. */
export interface LoopRunner {
  /** Suspends each run after its current iteration, and waits for that. The next runner takes them up. */
  close(): Promise<void>;
}

const serveSchema = z.strictObject({
  context: z.optional(z.unknown()),
  onError: z.optional(callback),
  outageMs: z.optional(amount),
});
const resumeAllSchema = z.strictObject({
  context: z.optional(z.unknown()),
  signal: z.optional(abortSignal),
  outageMs: z.optional(amount),
});

export function serve(loop: LoopCore, options: ServeOptions): LoopRunner {
  checkOptions('serve', serveSchema, options);
  const onError = errorReporter('serve', options.onError);
  const runner = new Runner(loop, { context: options.context, outageMs: options.outageMs });
  const service = new LocalService(runner, loop.journals, { onError, keepAlive: true });
  void service.start();
  return { close: () => service.close() };
}

/** One pass of a runner over the store. */
export async function resumeAll(
  loop: LoopCore,
  sessions: Sessions,
  options: ResumeAllOptions,
): Promise<RunResult<unknown>[]> {
  checkOptions('resumeAll', resumeAllSchema, options);
  const { context, signal, outageMs } = options;
  const results = new Map<string, RunResult<unknown>[]>();
  for await (const sessionId of sessions.unfinished()) results.set(sessionId, []);

  const runner = new Runner(loop, {
    context,
    signal,
    outageMs,
    onResult: (result) => results.get(result.sessionId)?.push(result),
  });
  const takeUp = async ([sessionId, own]: [string, RunResult<unknown>[]]): Promise<void> => {
    try {
      await runner.takeUp(sessionId);
    } catch (error) {
      if (error instanceof ContextError) throw error.cause;
      if (own.at(-1)?.reason !== 'store_error') own.push(unreadableResult(loop, sessionId, error));
    }
  };
  const passes = [...results].map(takeUp);
  await Promise.allSettled(passes);
  await Promise.all(passes);
  return [...results.values()].flat();
}

function unreadableResult(loop: LoopCore, sessionId: string, error: unknown): RunResult<unknown> {
  const request: Request = { task: { type: 'due' }, sessionId, named: true, context: undefined, signal: undefined };
  return endUnopened(new ActiveRun(loop, request), request, storeFailure(error));
}
