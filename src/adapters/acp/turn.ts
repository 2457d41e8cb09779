import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StopReason } from '@agentclientprotocol/sdk';
import type { Outcome } from './agent-call.js';
import type { CallKind } from './call-kinds.js';
import { Connection, type Launch } from './connection.js';
import { Reports } from './reports.js';
import type { Step } from './step.js';

/** How a turn ended. With `cancelled`, it was this side that ended it. */
export type Ending = { readonly stopReason: StopReason } | { readonly error: unknown } | { readonly cancelled: true };

export interface TurnSettings extends Launch {
  /** The kinds of call that are granted without a person. */
  readonly allowed: readonly CallKind[];
}

/** Calls that are reported within this time of each other are one batch. */
const GATHER_MS = 25;
const MAX_BATCH = 100;
/** How long a running call may keep later ones from the journal. It may be waiting for them, as a subagent does. */
const HOLD_UP_MS = 2000;
/** How soon after its last report of a cost a turn that is ending has ended. */
const ENDS_WITHIN_MS = 2000;

/** The agent's work on one message, in a process of its own. It goes at its own pace, and the loop follows it. */
export class Turn {
  readonly reports: Reports;
  ending: Ending | undefined;
  readonly #ended: Promise<void>;
  readonly #connection: Connection;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  /** What the agent has yet to be told. */
  readonly #untold: string[];
  /** While the loop is paused, the most calls that the agent may make without asking. */
  maxUnwatchedCalls = Infinity;
  #isPrompting = false;
  #isCancelled = false;

  constructor(settings: TurnSettings, prompt: string, onCost: (costUsd: number) => void) {
    this.reports = new Reports(settings.allowed, () => this.#onChange(), onCost);
    this.#connection = new Connection(settings, this.reports);
    this.#untold = [prompt];
    this.#ended = this.#run();
  }

  get agentName(): string | undefined {
    return this.#connection.name;
  }

  get hasUntold(): boolean {
    return this.#untold.length > 0;
  }

  get hasHeardAll(): boolean {
    return !this.hasUntold && this.reports.hasReacted;
  }

  /** The protocol cannot add to a prompt. So the prompt is cancelled between two calls, and another follows it. */
  tell(text: string): void {
    this.#untold.push(text);
    this.#onChange();
  }

  /** Resolves once the agent and all that it started are gone, and its cost has been passed on. Never rejects. */
  async cancel(): Promise<void> {
    this.#isCancelled ||= this.#isPrompting;
    this.#interrupt();
    await this.#ended;
    this.reports.passCosts(true);
  }

  /** Waits until `condition` holds. It is asked after each report of the agent's, and when the turn has ended. */
  async until(condition: () => unknown, signal: AbortSignal): Promise<void> {
    while (!condition()) await once(this.#changes, 'change', { signal });
  }

  /** Whether there are steps for the loop. Those of a cancelled turn are left for its last reply. */
  get hasSteps(): boolean {
    return this.reports.unrecorded.length > 0 && !this.#isCancelled;
  }

  /** The next step, with those that are under way beside it. */
  async takeSteps(signal: AbortSignal): Promise<Step[]> {
    const { unrecorded } = this.reports;
    if (!unrecorded[0]?.isOver) await sleep(GATHER_MS, undefined, { signal });
    if (!this.hasSteps) return [];
    if (unrecorded[0]?.isOver) return unrecorded.splice(0, 1);
    const batch = unrecorded.filter(({ isOver }) => !isOver).slice(0, MAX_BATCH);
    for (const step of batch) unrecorded.splice(unrecorded.indexOf(step), 1);
    return batch;
  }

  /** What became of a step. Resolves to nothing if it is still running, and others should not wait for it any longer. */
  async outcomeOf(step: Step, signal: AbortSignal): Promise<Outcome | undefined> {
    await this.until(() => step.isOver || this.hasSteps || this.reports.isAsking, signal);
    await this.#untilOrAfter(() => step.isOver, HOLD_UP_MS, signal);
    // The run may end with this step, and the agent tells its cost only as it stops.
    if (this.#isCancelled) await this.cancel();
    return step.outcome;
  }

  /** Cancels the turn unless it was just ending, as it is when most agents report a cost. Resolves to whether it was. */
  async endsByItself(signal: AbortSignal): Promise<boolean> {
    await this.#untilOrAfter(() => !this.#isPrompting || this.hasSteps, ENDS_WITHIN_MS, signal);
    await this.cancel();
    return !this.#isCancelled && !this.hasSteps;
  }

  async #untilOrAfter(condition: () => unknown, ms: number, signal: AbortSignal): Promise<void> {
    let isOverdue = false;
    const timer = setTimeout(() => {
      isOverdue = true;
      this.#onChange();
    }, ms);
    await this.until(() => isOverdue || condition(), signal).finally(() => clearTimeout(timer));
  }

  async #run(): Promise<void> {
    let ending: Ending;
    try {
      do {
        this.#isPrompting = true;
        this.reports.isCut = this.reports.hasReacted = false;
        ending = { stopReason: await this.#connection.prompt(this.#untold.splice(0).join('\n\n')) };
        this.reports.hasReacted ||= !this.reports.isCut;
        this.#isPrompting = false;
        this.reports.cut();
      } while (this.hasUntold && !this.#isCancelled);
    } catch (error) {
      ending = { error };
    }
    this.#isPrompting = false;
    this.reports.cut();
    await this.#connection.close();
    this.ending = this.#isCancelled ? { cancelled: true } : ending;
    this.#onChange();
  }

  #interrupt(): void {
    if (!this.#isPrompting || this.reports.isCut) return;
    this.#connection.cancel();
    this.reports.cut();
  }

  #onChange(): void {
    const { unrecorded } = this.reports;
    const mayBeOver = !this.#isCancelled && this.#isPrompting && unrecorded.length > this.maxUnwatchedCalls;
    if (mayBeOver && unrecorded.filter(({ asked }) => !asked).length > this.maxUnwatchedCalls) void this.cancel();
    if (this.hasUntold && this.#connection.isOpen && !this.reports.isCalling) this.#interrupt();
    this.#changes.emit('change');
  }
}
