import { printable } from '../../support/text.js';
import { initWorkspace } from '../../workspace/index.js';
import { CONTROL_METHOD, pause, type Request, stopFlagOf } from './control.js';
import { callGateway, describeSafely } from './gateway.js';
import type { CliCommand, PluginApi } from './host.js';
import { COMMAND } from './manifest.js';
import { sessionOf } from './runs.js';
import { agentIdOf, readSettings, workspaceOf } from './settings.js';

/** Adds `openclaw autoloop` and its subcommands. */
export function addSubcommands(api: PluginApi, program: CliCommand): void {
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
    callGateway(CONTROL_METHOD, request).then(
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

  add('status [agent]', 'Show where each loop stands. It needs the gateway', (agent?: string) =>
    ask({ action: 'status', agentId: agent && known(agent) }),
  );
  add('pause <agent>', "Create the agent's stop file", (agent: string) => pause(stopFlagOf(api), known(agent)));
  add(
    'resume <agent>',
    'Remove the stop file, and wake parked sessions with new budgets. It needs the gateway',
    async (agent: string, options: { session?: string }) => {
      const agentId = known(agent);
      if (options.session && sessionOf({ sessionKey: options.session })?.agentId !== agentId) {
        throw new Error(`--session takes a key such as agent:${agentId}:main`);
      }
      await stopFlagOf(api).clear(agentId);
      return ask(
        { action: 'resume', agentId, sessionId: options.session },
        'The stop file is gone, but the request to the gateway failed',
      );
    },
  ).option(
    '--session <key>',
    'Wake this session, even if it is idle or new. Damaged records are deleted, and the conversation is kept',
  );
  add('init <agent>', "Create the files that the agent's workspace lacks", async (agent: string) => {
    const { dir } = workspaceOf(api, readSettings(api), known(agent));
    const { created, kept } = await initWorkspace(dir);
    return [dir, ...created.map((name) => `  created ${name}`), ...kept.map((name) => `  kept ${name}`)].join('\n');
  });
  add('accept-removals <agent>', 'Accept that tasks or features were removed on purpose', async (agent: string) => {
    await workspaceOf(api, readSettings(api), known(agent)).acceptRemovals();
    return 'Accepted. Resume the agent to go on.';
  });
  add('forget <agent> <feature>', 'Accept that a feature was removed on purpose', async (agent: string, id: string) => {
    if (await workspaceOf(api, readSettings(api), known(agent)).forgetFeature(id)) return `Forgot ${printable(id)}.`;
    throw new Error(`No feature "${id}" was ever seen`);
  });
}
