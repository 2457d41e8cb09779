import { checkOptions } from '../../support/options.js';
import { printable } from '../../support/text.js';
import { initWorkspace } from '../../workspace/index.js';
import { type StopFiles, stopFiles } from '../node/index.js';
import { control, pause, type Request, requestSchema } from './control.js';
import { callGateway, describeSafely } from './gateway.js';
import type { CliCommand, CommandContext, PluginApi } from './host.js';
import { COMMAND, PLUGIN } from './manifest.js';
import { sessionOf } from './runs.js';
import { agentIdOf, readSettings, workspaceOf } from './settings.js';

const METHOD = `${PLUGIN.id}.control`;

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
    METHOD,
    async ({ params, respond }) => {
      try {
        respond(true, { text: await control(flagOf(api), checkOptions(METHOD, requestSchema, params)) });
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

function flagOf(api: PluginApi): StopFiles {
  return stopFiles(api.runtime.state.resolveStateDir());
}

/** A chat sees and steers only its own session and agent. */
async function answerChat(api: PluginApi, context: CommandContext): Promise<string> {
  if (!context.isAuthorizedSender) return 'You are not allowed to command this agent.';
  const session = sessionOf(context);
  if (!session) return 'This chat has no session yet. Send a message first.';
  const action = context.args?.trim().toLowerCase() || 'status';
  if (action === 'pause') return pause(flagOf(api), session.agentId);
  if (action === 'status' || action === 'resume') return control(flagOf(api), { action, ...session });
  return `Usage: /${COMMAND.name} status | pause | resume`;
}

function addSubcommands(api: PluginApi, program: CliCommand): void {
  const root = program.command(COMMAND.name).description(COMMAND.description);
  const add = <Args extends unknown[]>(
    usage: string,
    about: string,
    run: (...args: Args) => Promise<string>,
  ): CliCommand =>
    root
      .command(usage)
      .description(about)
      .action(async (...args: Args) => {
        try {
          console.log(await run(...args));
        } catch (error) {
          console.error(printable(describeSafely(api.config, error), 1000));
          process.exitCode = 1;
        }
      });
  const ask = (request: Request, failure: string = 'The request to the gateway failed'): Promise<string> =>
    callGateway(METHOD, request).then(
      (answer) => (answer as { text: string }).text,
      (cause: unknown) => Promise.reject(new Error(failure, { cause })),
    );
  /** A mistyped id must not look like a pause that worked. */
  const known = (typed: string): string => {
    const { entries = {}, list = [] } = api.config.agents ?? {};
    const ids = [...Object.keys(entries), ...list.map(({ id }) => id)].map(agentIdOf);
    if (ids.length === 0) ids.push('main');
    if (ids.includes(agentIdOf(typed))) return agentIdOf(typed);
    throw new Error(`There is no agent "${typed}". The agents are: ${ids.join(', ')}`);
  };

  add('status [agent]', 'Show where each loop stands', (agent?: string) =>
    ask({ action: 'status', agentId: agent && known(agent) }),
  );
  add('pause <agent>', "Create the agent's stop file", (agent: string) => pause(flagOf(api), known(agent)));
  add(
    'resume <agent>',
    'Remove the stop file, and wake parked sessions',
    async (agent: string, options: { session?: string }) => {
      const agentId = known(agent);
      if (options.session && sessionOf({ sessionKey: options.session })?.agentId !== agentId) {
        throw new Error(`--session takes a key such as agent:${agentId}:main`);
      }
      await flagOf(api).clear(agentId);
      return ask(
        { action: 'resume', agentId, sessionId: options.session },
        'The stop file is gone, but the request to the gateway failed',
      );
    },
  ).option('--session <key>', 'Wake this session, even if it is idle, new or damaged');
  add('init <agent>', "Create the files that the agent's workspace lacks", async (agent: string) => {
    const { dir } = workspaceOf(api, readSettings(api), known(agent));
    const { created, kept } = await initWorkspace(dir);
    return [dir, ...created.map((name) => `  created ${name}`), ...kept.map((name) => `  kept ${name}`)].join('\n');
  });
  add('forget <agent> <feature>', 'Accept that a feature was removed on purpose', async (agent: string, id: string) => {
    if (await workspaceOf(api, readSettings(api), known(agent)).forgetFeature(id)) return `Forgot ${printable(id)}.`;
    throw new Error(`No feature "${id}" was ever seen`);
  });
}
