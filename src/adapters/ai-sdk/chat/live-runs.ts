import type { LoopEvent } from '../../../index.js';
import { startTimer } from '../../../support/timer.js';
import type { UITextPart } from '../history/types.js';
import type { AnyLoop } from './any-loop.js';

/** A reply that the model is still streaming. */
export interface Draft {
  /** The length of the journal when it began. */
  readonly after: number;
  readonly parts: UITextPart[];
  isWhole?: true;
}

/** What a run in this process has not stored. */
interface LiveRun {
  /** The length of its journal. */
  length: number;
  draft?: Draft | undefined;
  /** The latest progress of each call. */
  readonly progress: Map<string, unknown>;
}

const byLoop = new WeakMap<AnyLoop, LiveRuns>();

/** A loop gets one listener, for as long as it lives, so that a page which reloads finds the reply so far. */
export function liveRunsOf(loop: AnyLoop): LiveRuns {
  const live = byLoop.get(loop) ?? new LiveRuns(loop);
  byLoop.set(loop, live);
  return live;
}

/** The runs that a loop is working on, and who watches them. */
export class LiveRuns {
  readonly runs = new Map<string, LiveRun>();
  readonly #watchers = new Map<string, Set<() => void>>();

  constructor(loop: AnyLoop) {
    loop.on('*', (event) => {
      if (event.path) return;
      this.#add(event);
      for (const wake of this.#watchers.get(event.sessionId) ?? []) wake();
    });
  }

  /** Resolves at the session's next event, after `ms`, or on abort. */
  changed(sessionId: string, ms: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const watchers = this.#watchers.get(sessionId) ?? new Set();
      const wake = (): void => {
        cancelTimer();
        signal.removeEventListener('abort', wake);
        if (watchers.delete(wake) && watchers.size === 0) this.#watchers.delete(sessionId);
        resolve();
      };
      const cancelTimer = startTimer(signal.aborted ? 0 : ms, wake);
      signal.addEventListener('abort', wake);
      this.#watchers.set(sessionId, watchers.add(wake));
    });
  }

  #add(event: LoopEvent): void {
    const { sessionId, type } = event;
    if (type === 'start') this.runs.set(sessionId, { length: 0, progress: new Map() });
    const run = this.runs.get(sessionId);
    if (!run) return;
    if (type === 'end') this.runs.delete(sessionId);
    else if (type === 'checkpoint') run.length = event.length;
    else if (type === 'progress') run.progress.set(event.callId, event.value);
    else if (type === 'retry' && !event.call) run.draft = undefined;
    else if (type === 'think') {
      run.progress.clear();
      // It stays, since the reply may not be stored yet.
      if (run.draft) run.draft.isWhole = true;
    } else if (type === 'delta') {
      if (!run.draft || run.draft.isWhole) run.draft = { after: run.length, parts: [] };
      const last = run.draft.parts.at(-1);
      if (last?.type === event.kind) last.text += event.text;
      else run.draft.parts.push({ type: event.kind, text: event.text, state: 'streaming' });
    }
  }
}
