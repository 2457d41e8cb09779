import type { Sessions } from '../../index.js';
import { SessionSteps } from './session-steps.js';

const KEEP_MS = 60_000;

/** The steps of the sessions that are being looked at. They are dropped a minute after the last look. */
export class StepCache {
  readonly #sessions: Sessions;
  readonly #kept = new Map<string, { steps: SessionSteps; timer: NodeJS.Timeout; reading: AbortController }>();

  constructor(sessions: Sessions, signal: AbortSignal) {
    this.#sessions = sessions;
    signal.addEventListener('abort', () => {
      for (const sessionId of this.#kept.keys()) this.#drop(sessionId);
    });
  }

  of(sessionId: string): SessionSteps {
    if (this.#kept.get(sessionId)?.steps.reader.isOutdated) this.#drop(sessionId);
    const kept = this.#kept.get(sessionId);
    kept?.timer.refresh();
    if (kept) return kept.steps;
    const reading = new AbortController();
    const steps = new SessionSteps({ sessions: this.#sessions, sessionId, signal: reading.signal });
    this.#kept.set(sessionId, { steps, reading, timer: setTimeout(() => this.#drop(sessionId), KEEP_MS).unref() });
    return steps;
  }

  #drop(sessionId: string): void {
    const kept = this.#kept.get(sessionId);
    clearTimeout(kept?.timer);
    kept?.reading.abort();
    this.#kept.delete(sessionId);
  }
}
