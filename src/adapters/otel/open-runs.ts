import type { LoopEvent } from '../../index.js';
import { rootOf } from '../../journal/keys.js';
import { RunTrace } from './run-trace.js';
import { forAgent, type TraceSettings } from './span-writer.js';

type Start = Extract<LoopEvent, { type: 'start' }>;
type Path = NonNullable<LoopEvent['path']>;

interface OpenRun {
  readonly sessionId: string;
  readonly trace: RunTrace;
  /** Otherwise a listener on the subagent's own loop makes its spans. */
  readonly isOwn: boolean;
}

/**
 * The traces begun since the last microtask, by session. A subagent's `start` goes to its own loop's listeners and
 * straight on to those of each loop above, which find here that it has a trace, and only say where that belongs.
 */
const starting = new Map<string, { readonly depth: number; readonly traces: RunTrace[] }>();

/** The runs that one listener has seen start and not yet end, with those of their subagents. */
export class OpenRuns {
  readonly #settings: TraceSettings;
  /** A place can have several: a run that is aborted while it waits for its turn starts and ends inside another. */
  readonly #byPlace = new Map<string, OpenRun[]>();

  constructor(settings: TraceSettings) {
    this.#settings = settings;
  }

  record(event: LoopEvent): void {
    const place = placeOf(event.sessionId, event.path ?? []);
    const runs = this.#byPlace.get(place) ?? [];
    if (event.type === 'start') {
      this.#byPlace.set(place, [...runs, this.#begin(event)]);
      return;
    }
    const run = runs.findLast(({ sessionId }) => sessionId === event.sessionId);
    if (!run) return;
    if (event.type === 'end') runs.splice(runs.indexOf(run), 1);
    if (runs.length === 0) this.#byPlace.delete(place);
    if (!run.isOwn) return;
    if (event.type === 'end') run.trace.end(event.result);
    else run.trace.record(event);
  }

  #begin(event: Start): OpenRun {
    const { sessionId, path = [] } = event;
    const call = path.at(-1);
    const begun = starting.get(sessionId) ?? { depth: path.length, traces: [] };
    const isOwn = begun.depth === path.length;
    if (isOwn) {
      const agentName = event.handedTo ?? call?.name;
      const settings = agentName === undefined ? this.#settings : forAgent(this.#settings, agentName);
      const trace = new RunTrace(settings, event);
      begun.traces.push(trace);
      starting.set(sessionId, begun);
      queueMicrotask(() => {
        starting.delete(sessionId);
        trace.open();
      });
    }
    const traces = isOwn ? begun.traces.slice(-1) : begun.traces;
    if (call) {
      const callers = this.#byPlace.get(placeOf(sessionId, path.slice(0, -1))) ?? [];
      const caller = callers.findLast(({ trace }) => trace.isCalling(call.callId)) ?? callers.at(-1);
      for (const trace of traces) if (caller) trace.nestUnder(caller.trace, call);
    }
    return { sessionId, trace: traces[0] as RunTrace, isOwn };
  }
}

/** Call ids repeat from one session to the next, so a place also names the outermost session. */
function placeOf(sessionId: string, path: Path): string {
  const root = JSON.stringify(rootOf(sessionId));
  return path.length === 0 ? root : root + JSON.stringify(path.map(({ callId }) => callId));
}
