import { checkOptions } from '../../support/options.js';
import { printable } from '../../support/text.js';
import { addSubcommands } from './cli.js';
import { CONTROL_METHOD, control, pause, requestSchema, stopFlagOf } from './control.js';
import { describeSafely } from './gateway.js';
import type { CommandContext, PluginApi } from './host.js';
import { COMMAND } from './manifest.js';
import { sessionOf } from './runs.js';

/** Adds the chat command, the CLI subcommand, and the gateway method by which the CLI reaches the service. */
export function registerCommands(api: PluginApi): void {
  api.registerCommand({
    ...COMMAND,
    acceptsArgs: true,
    requireAuth: true,
    handler: async (context) => ({
      text: await answerChat(api, context).catch((error: unknown) => printable(describeSafely(api.config, error), 500)),
    }),
  });
  api.registerGatewayMethod(
    CONTROL_METHOD,
    async ({ params, respond }) => {
      try {
        respond(true, { text: await control(stopFlagOf(api), checkOptions(CONTROL_METHOD, requestSchema, params)) });
      } catch (error) {
        respond(false, undefined, { code: 'INVALID_REQUEST', message: describeSafely(api.config, error) });
      }
    },
    { scope: 'operator.write' },
  );
  api.registerCli(({ program }) => addSubcommands(api, program), {
    descriptors: [{ ...COMMAND, hasSubcommands: true }],
  });
}

/** A chat sees and steers only its own session and agent. */
async function answerChat(api: PluginApi, context: CommandContext): Promise<string> {
  if (!context.isAuthorizedSender) return 'You are not allowed to command this agent.';
  const session = sessionOf(context);
  if (!session) return 'This chat has no session yet. Send a message first.';
  const action = context.args?.trim().toLowerCase() || 'status';
  if (action === 'pause') return pause(stopFlagOf(api), session.agentId);
  if (action === 'status' || action === 'resume') return control(stopFlagOf(api), { action, ...session });
  return `Usage: /${COMMAND.name} status | pause | resume`;
}
