import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { HostConfig } from './host.js';
import { PLUGIN } from './manifest.js';

const RIVAL = 'agent-reply-trigger';

/** Why the plugin must not run under this config, with the fix. */
export function reasonToStandDown({ plugins = {} }: HostConfig, stateDir: string): string | undefined {
  const { entries = {}, allow = [], deny = [] } = plugins;
  // A plugin in `extensions/` runs without an entry, unless a list keeps it out.
  const present = entries[RIVAL] !== undefined || existsSync(join(stateDir, 'extensions', RIVAL));
  const admitted = !deny.includes(RIVAL) && (allow.length === 0 || allow.includes(RIVAL));
  if (present && admitted && entries[RIVAL]?.enabled !== false) {
    return (
      `The plugin ${RIVAL} is enabled and does the same job, so every message would be sent twice. ` +
      `Run: openclaw plugins disable ${RIVAL}, and restart the gateway`
    );
  }
  if (entries[PLUGIN.id]?.hooks?.allowConversationAccess !== true) {
    return (
      "It lacks permission to see an agent's runs. " +
      `Run: openclaw config set plugins.entries.${PLUGIN.id}.hooks.allowConversationAccess true`
    );
  }
  return undefined;
}
