import { registerCommands } from './commands.js';
import type { PluginApi } from './host.js';
import { PLUGIN } from './manifest.js';
import { onAgentEvent, settleMissedRuns, trackRuns } from './run-tracking.js';
import { sessionOf } from './runs.js';
import { LoopService } from './service.js';
import { NOT_RUNNING, runningService, shared } from './shared.js';
import { reasonNotToStart } from './startup-check.js';

/** The plugin's entry. OpenClaw calls `register` several times, in the gateway and in the CLI. */
export default {
  ...PLUGIN,
  register(api: PluginApi): void {
    trackRuns(api);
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
      const reason = reasonNotToStart(config, api.runtime.state.resolveStateDir());
      if (reason) {
        shared.service = reason;
        return api.logger.error(`${PLUGIN.id} did not start. ${reason}`);
      }
      service = new LoopService(api, config);
      shared.service = service;
      unsubscribe = api.runtime.events.onAgentEvent(onAgentEvent);
      await service.trigger.start();
      void settleMissedRuns();
    },
    // OpenClaw clears no timer for a plugin that it reloads or disables.
    async stop() {
      unsubscribe?.();
      if (shared.service === service) shared.service = NOT_RUNNING;
      await service?.stop();
    },
  });
}
