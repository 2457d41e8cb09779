import * as z from 'zod/mini';
import type { PendingCall } from '../journal/ending.js';
import { weigh } from '../journal/pages.js';
import { Emitter, type ListenerErrorEvent } from '../support/emitter.js';
import { checkOptions, identifier, text } from '../support/options.js';
import { ActiveRun } from './active-run.js';
import type { LoopCore } from './core.js';
import { LOOP_EVENTS, type LoopEvent } from './events.js';
import { perform } from './lifecycle.js';
import { recordSteering } from './posts.js';
import { type RunResult, stopped } from './result.js';
import type { Request } from './task.js';

/** How many events are kept for a `for await` that has not begun. Past that, it starts from the present. */
const MAX_BACKLOG = 10_000;
/** The same, once a compaction has left this much of what they hold to them alone. */
const MAX_BACKLOG_BYTES = 2 ** 20;

const steerSchema = z.strictObject({ message: text, messageId: z.optional(identifier) });

/** Tells the loop of a listener's error, and returns whether anyone heard it. */
type Report = (event: ListenerErrorEvent) => boolean;

/** A run in progress. It emits its own events, and `for await` gives them in order, ending with `end`. */
export class Run<
  Output = string,
  Reason extends string = string,
  Call extends PendingCall = PendingCall,
> extends Emitter<LoopEvent<Output, Reason, Call>> {
  readonly sessionId: string;
  /** Rejects only for misuse. */
  readonly result: Promise<RunResult<Output, Reason, Call>>;
  readonly #run: ActiveRun;
  readonly #loop: LoopCore;
  readonly #report: Report;
  #backlog: LoopEvent<Output, Reason, Call>[] | undefined = [];
  /** Steering that came before the session was loaded. */
  #early: (() => void)[] | undefined = [];

  /** @internal */
  constructor(loop: LoopCore, request: Request, report: Report) {
    super(LOOP_EVENTS);
    this.sessionId = request.sessionId;
    this.#loop = loop;
    this.#report = report;
    const onOpen = (): void => {
      const early = this.#early ?? [];
      this.#early = undefined;
      for (const write of early) write();
    };
    this.#run = new ActiveRun(loop, request, (event) => this.#publish(event as LoopEvent<Output, Reason, Call>));
    this.result = perform(this.#run, { ...request, onOpen }) as Promise<RunResult<Output, Reason, Call>>;
  }

  /**
   * Adds a user's message to the history, after the current tools. Resolves to whether it was stored in time; if it
   * was not, the run is over, and the message is yours to send with `run`. A known `messageId` adds nothing. From
   * another process, use `sessions.send`.
   */
  async steer(message: string, options: { readonly messageId?: string | undefined } = {}): Promise<boolean> {
    const { messageId } = checkOptions('steer', steerSchema, { ...options, message });
    const run = this.#run;
    return new Promise((resolve) => {
      const write = (): void => {
        if (!run.open || run.scope.aborted) return void resolve(false);
        if (!run.state.knows(messageId)) recordSteering(run, message.toWellFormed(), messageId);
        Promise.resolve(run.journal.trySave()).then(resolve);
      };
      const tooLate = (): void => resolve(false);
      this.result.then(tooLate, tooLate);
      if (this.#early) this.#early.push(write);
      else write();
    });
  }

  /** Ends the run after the current iteration, as `user_interrupted`. To end it at once, abort its signal. */
  stop(): void {
    this.#run.ownEnding = stopped({ reason: 'user_interrupted', detail: 'stop() was called' }).ending;
  }

  /** Pauses the run after the current iteration, as `suspended`, for `resume` to continue: a clean shutdown. */
  suspend(): void {
    this.#run.suspend();
  }

  /**
   * Leaving the iteration early does not stop the run. Up to 10,000 events are kept for a `for await` that has not
   * begun, or 1 MB at a compaction. Past that, it starts from the present.
   */
  async *[Symbol.asyncIterator](): AsyncGenerator<LoopEvent<Output, Reason, Call>, void> {
    let waiting = this.#backlog ?? [];
    this.#backlog = undefined;
    let over = false;
    let wake: (() => void) | undefined;
    const stopListening = this.on('*', (event) => {
      waiting.push(event);
      wake?.();
    });
    const finish = (): void => {
      over = true;
      wake?.();
    };
    this.result.then(finish, finish);

    try {
      while (waiting.length > 0 || !over) {
        if (waiting.length === 0) await new Promise<void>((resolve) => (wake = resolve));
        wake = undefined;
        const events = waiting;
        waiting = [];
        for (const event of events) {
          yield event;
          if (event.type === 'end' && !event.path) return;
        }
      }
      // The result was a recorded one, or the run was over before the iteration began.
      yield { type: 'end', sessionId: this.sessionId, result: await this.result, durationMs: 0 };
    } finally {
      stopListening();
    }
  }

  /** @internal */
  override emitListenerError(event: ListenerErrorEvent): boolean {
    return super.emitListenerError(event) || this.#report(event);
  }

  #publish(event: LoopEvent<Output, Reason, Call>): void {
    this.#loop.publish(event);
    if (this.#backlog && this.#backlog.push(event) > MAX_BACKLOG) this.#backlog = undefined;
    if (event.type === 'compact' && this.#backlog && weighEvents(this.#backlog) > MAX_BACKLOG_BYTES)
      this.#backlog = undefined;
    this.emit(event);
  }
}

function weighEvents(events: readonly { readonly type: string }[]): number {
  return weigh(events.filter(({ type }) => type === 'observe' || type === 'think'));
}
