import { registerCommands } from './commands.js';
import { endingOf } from './gateway.js';
import type { AgentEvent, PluginApi, RunContext } from './host.js';
import { PLUGIN } from './manifest.js';
import { originOf, type RunNote, sessionOf, workOf } from './runs.js';
import { LoopService } from './service.js';
import { NOT_RUNNING, runningService, shared } from './shared.js';
import { reasonToStandDown } from './stand-down.js';

/** Bounds the notes of runs that never settle. */
const MAX_OPEN_RUNS = 1000;

/** The plugin's entry. OpenClaw calls `register` several times, in the gateway and in the CLI. */
export default {
  ...PLUGIN,
  register(api: PluginApi): void {
    api.on('before_agent_run', (_event, context) => void note(context, Date.now()));
    // This fires once an attempt, and reports success for a provider's error, so it decides nothing.
    api.on('agent_end', ({ messages, durationMs = 0 }, context) => {
      const run = note(context, Date.now() - durationMs);
      if (run && run.origin !== 'background') run.work = workOf(messages, run.startedAt);
    });
    api.on('message_received', (event, context) => runningService()?.messageReceived(event, context));
    api.on('before_reset', (_event, context) => runningService()?.sessionReset(sessionOf(context)));
    registerService(api);
    registerCommands(api);
  },
};

function registerService(api: PluginApi): void {
  let service: LoopService | undefined;
  let unsubscribe: (() => void) | undefined;
  api.registerService({
    id: PLUGIN.id,
    async start({ config }) {
      const reason = reasonToStandDown(config, api.runtime.state.resolveStateDir());
      if (reason) {
        shared.service = reason;
        return api.logger.error(`${PLUGIN.id} stands down. ${reason}`);
      }
      service = new LoopService(api, config);
      shared.service = service;
      unsubscribe = api.runtime.events.onAgentEvent(onAgentEvent);
      await service.trigger.start();
      void catchUp();
    },
    // OpenClaw clears no timer for a plugin that it reloads or disables.
    async stop() {
      unsubscribe?.();
      if (shared.service === service) shared.service = NOT_RUNNING;
      await service?.stop();
    },
  });
}

/** Nobody listens during a reload, so a run that ended just then would leave its loop waiting for good. */
async function catchUp(): Promise<void> {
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
function onAgentEvent(event: AgentEvent): void {
  if (event.stream !== 'lifecycle' || !event.data.executionSettled) return;
  const run = shared.runs.get(event.runId) ?? note(event, Date.now());
  shared.runs.delete(event.runId);
  if (run) runningService()?.runSettled(event, run);
}
