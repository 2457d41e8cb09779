import * as z from 'zod/mini';
import type { Ending } from '../journal/ending.js';
import type { RunResult } from '../loop/result.js';
import { toResult } from '../loop/result.js';
import { NO_USAGE } from '../model/usage.js';
import { dueWork } from '../sessions/due.js';
import type { Journals } from '../sessions/journals.js';
import type { SessionTree } from '../sessions/tree.js';
import { checkOptions } from '../support/options.js';
import type { SessionMachine } from '../trigger/machine.js';
import type { ReplyOutcome } from '../trigger/records.js';
import { OUTCOMES } from '../trigger/records.js';
import { replyFact } from '../trigger/reply.js';
import type { RoundOptions } from './drive-options.js';
import type { Unseen } from './follow.js';
import { unseenIn } from './follow.js';
import { reportOf } from './report.js';

/** The end of a turn that no run took. */
export const ABORTED = { outcome: 'aborted', usage: NO_USAGE } as const;

type Settings = Pick<RoundOptions, 'outcomeOf' | 'countsAllMessages'>;

const outcomeSchema = z.optional(z.enum(OUTCOMES));

/** Writes what a session's runs have done into its trigger's records, whichever process ran them. */
export class RunRecorder {
  readonly #journals: Journals;
  readonly #settings: Settings;
  /** The sessions in which this process has a run. When that ends, its result, until it has been recorded. */
  readonly #runs = new Map<string, RunResult<unknown> | undefined>();

  constructor(journals: Journals, settings: Settings) {
    this.#journals = journals;
    this.#settings = settings;
  }

  /** A run of this process has begun or, with a `result`, ended. */
  noteRun(sessionId: string, result: RunResult<unknown> | undefined): void {
    this.#runs.set(sessionId, result);
  }

  /**
   * Brings the records up to the journal. A session without any is left alone, unless it is to `begin`. Resolves to
   * `false` if the journal has been deleted, and then erases the records too.
   */
  async catchUp(machine: SessionMachine, begin: boolean): Promise<boolean> {
    const { session, shared } = machine;
    const { sessionId } = session;
    let unseen: Unseen | undefined;
    let isDeleted = false;
    let result: RunResult<unknown> | undefined;
    const wrote = await machine.recordingReply((fingerprinted) =>
      machine.write(async (trigger) => {
        unseen = undefined;
        result = this.#runs.get(sessionId);
        if (trigger.length === 0 && !begin) return [];
        const tree = await this.#journals.readTree(sessionId);
        isDeleted = tree.state.length === 0 && Boolean(trigger.seen?.epoch);
        if (isDeleted) return [];
        result = this.#runs.get(sessionId);
        unseen = unseenIn(tree, trigger, { ...this.#settings, isLive: this.#runs.has(sessionId) && !result });
        if (!unseen.reply) return unseen.facts;
        machine.confirmSend();
        const { seen, ...fields } = unseen.reply;
        const report = { ...this.#reportOf(machine, tree, result), ...session, ...fields };
        return [...unseen.facts, { ...(await fingerprinted(replyFact(report, shared.config.stopTokens))), seen }];
      }, true),
    );
    if (result && this.#runs.get(sessionId) === result) this.#runs.delete(sessionId);
    if (isDeleted) await machine.log.erase();
    for (const event of (wrote && unseen?.events) || []) machine.publish(event);
    return !isDeleted;
  }

  /** Ends a turn that the trigger waits for and the journal lacks. It is judged inside the write, as a post may come. */
  async abortUnstoredTurn(machine: SessionMachine): Promise<void> {
    const { session, shared } = machine;
    await machine.write(async ({ phase, seen }) => {
      const tree = await this.#journals.readTree(session.sessionId);
      const isUnstored = phase.name === 'working' && tree.state.transitions === seen?.transitions && !dueWork(tree);
      return isUnstored ? [replyFact({ ...session, ...ABORTED }, shared.config.stopTokens)] : [];
    }, true);
    await machine.advance();
  }

  /** The result of a run of this process has what the journal lacks: the parsed answer, and the error as it was thrown. */
  #reportOf(
    machine: SessionMachine,
    { state }: SessionTree,
    own: RunResult<unknown> | undefined,
  ): ReturnType<typeof reportOf> {
    const { ending, iterations, text } = state.run;
    const isSame = own?.reason === ending?.reason && own?.iterations === iterations;
    const result = own && isSame ? own : toResult(state, { ending: ending as Ending, output: text });
    let outcome: ReplyOutcome | undefined;
    try {
      outcome = checkOptions('driveLoop: outcomeOf', outcomeSchema, this.#settings.outcomeOf?.(result));
    } catch (error) {
      machine.report(error);
    }
    return reportOf(result, outcome);
  }
}
