import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { HostConfig } from './host.js';
import { PLUGIN } from './manifest.js';

const CONFLICTING = 'agent-reply-trigger';

/** Why the plugin must not run under this config, with the fix. `openclaw autoloop status` shows it. */
export function reasonNotToStart({ plugins = {} }: HostConfig, stateDir: string): string | undefined {
  const { entries = {}, allow = [], deny = [] } = plugins;
  // A plugin in `extensions/` runs without an entry, unless a list keeps it out.
  const present = entries[CONFLICTING] !== undefined || existsSync(join(stateDir, 'extensions', CONFLICTING));
  const admitted = !deny.includes(CONFLICTING) && (allow.length === 0 || allow.includes(CONFLICTING));
  if (present && admitted && entries[CONFLICTING]?.enabled !== false) {
    return (
      `The plugin ${CONFLICTING} is enabled and does the same job, so every message would be sent twice. ` +
      `Run: openclaw plugins disable ${CONFLICTING}, and restart the gateway`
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
