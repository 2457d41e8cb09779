// Follows each of the gateway's runs from its start to its end, and tells the running service of both.
import { endingOf } from './gateway.js';
import type { AgentEvent, PluginApi, RunContext } from './host.js';
import { originOf, type RunNote, sessionOf, workOf } from './runs.js';
import { runningService, shared } from './shared.js';

/** Bounds the notes of runs that never settle. */
const MAX_OPEN_RUNS = 1000;

export function trackRuns(api: PluginApi): void {
  api.on('before_agent_run', (_event, context) => void note(context, Date.now()));
  // This fires once an attempt, and reports success for a provider's error, so it decides nothing.
  api.on('agent_end', ({ messages, durationMs = 0 }, context) => {
    const run = note(context, Date.now() - durationMs);
    if (run && run.origin !== 'background') run.work = workOf(messages, run.startedAt);
  });
}

/** Nobody listens during a reload, so a run that ended just then would leave its loop waiting for good. */
export async function settleMissedRuns(): Promise<void> {
  for (const [runId, { origin }] of [...shared.runs]) {
    // If the gateway cannot say, the session stays as it is: a round is parked as `unanswered`.
    const data = origin === 'background' ? undefined : await endingOf(runId).catch(() => undefined);
    if (data && runningService() && shared.runs.has(runId)) onAgentEvent({ runId, stream: 'lifecycle', data });
  }
}

/** The note of a run. The first call for a run reports its start. */
function note(context: RunContext, startedAt: number): RunNote | undefined {
  const { runs } = shared;
  const session = sessionOf(context);
  if (!session || !context.runId) return undefined;
  const known = runs.get(context.runId);
  if (known) return known;
  const run = { origin: originOf(context), session, startedAt };
  runs.set(context.runId, run);
  if (runs.size > MAX_OPEN_RUNS) runs.delete(runs.keys().next().value as string);
  runningService()?.runStarted(run);
  return run;
}

/** A run settles exactly once, after all its attempts. A round may do so before any hook has seen it. */
export function onAgentEvent(event: AgentEvent): void {
  if (event.stream !== 'lifecycle' || !event.data.executionSettled) return;
  const run = shared.runs.get(event.runId) ?? note(event, Date.now());
  shared.runs.delete(event.runId);
  if (run) runningService()?.runSettled(event, run);
}
