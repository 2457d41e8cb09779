import type { Scope } from '../support/scope.js';
import { RECOVERY_MS } from '../trigger/pilot.js';
import { isUnreadable } from '../trigger/records.js';

/**
 * Each session's latest report, until the trigger has taken it. The loop tells of each start and end once, so a report
 * is repeated until the store takes it, or a later one overtakes it: stored out of order, it would leave the trigger
 * waiting for a turn that is over.
 */
export class Outbox {
  readonly #scope: Scope;
  readonly #latest = new Map<string, { taken?: Promise<void> }>();

  /** Nothing is reported once `scope` has aborted. */
  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** Resolves once the report is taken or given up. Never rejects. */
  post(sessionId: string, report: () => Promise<void>): Promise<void> {
    const own: { taken?: Promise<void> } = {};
    const isLatest = (): boolean => this.#latest.get(sessionId) === own;
    this.#latest.set(sessionId, own);
    own.taken = this.#repeat(report, isLatest).finally(() => isLatest() && this.drop(sessionId));
    return own.taken;
  }

  /** What `post` returned for the session's report, if one is still under way. */
  pending(sessionId: string): Promise<void> | undefined {
    return this.#latest.get(sessionId)?.taken;
  }

  drop(sessionId: string): void {
    this.#latest.delete(sessionId);
  }

  async #repeat(report: () => Promise<void>, isWanted: () => boolean): Promise<void> {
    while (!this.#scope.aborted && isWanted()) {
      try {
        return await report();
      } catch (error) {
        // The trigger has emitted it.
        if (isUnreadable(error)) return;
        await this.#scope.sleep(RECOVERY_MS).catch(() => undefined);
      }
    }
  }
}
