import * as z from 'zod/mini';

export const PLUGIN = {
  id: 'autonomous-loop',
  name: 'Autonomous Loop',
  description: 'Sends an agent its next message after each reply, until it is done or a stop file appears',
} as const;

/** The name of both the chat command and the CLI subcommand. `/loop` is OpenClaw's own. */
export const COMMAND = { name: 'autoloop', description: 'Show, pause or resume the autonomous loop' } as const;

const text = z.string().check(z.regex(/\S/, 'expected text that is not blank'));

/** An optional setting, with its line in the manifest. */
function setting<Schema extends z.ZodMiniType>(schema: Schema, description: string): z.ZodMiniOptional<Schema> {
  return z.optional(schema).check(z.describe(description));
}

/** JSON has no `Infinity`, so a limit is lifted by name. */
function limit(
  number: z.ZodMiniType<number>,
  description: string,
): z.ZodMiniOptional<z.ZodMiniType<number | 'unlimited'>> {
  return setting(z.union([number, z.literal('unlimited')]), `${description}. "unlimited" lifts it`);
}

const workspaceSchema = z.strictObject({
  // OpenClaw would resolve a relative path against the plugin's own folder.
  dir: setting(
    z.string().check(z.regex(/^(?:[~/\\]|[A-Za-z]:)/, 'expected an absolute path, or one that begins with ~')),
    "The project's folder, as an absolute path or one that begins with ~. Default: the agent's own workspace",
  ),
  goal: setting(text, 'What the project is for'),
  taskFile: setting(text, 'The Markdown file of tasks. Default: TASKS.md'),
  featureFile: setting(text, 'The JSON list of features. Default: FEATURES.json'),
  setAsideAfter: limit(z.int().check(z.minimum(1)), 'The rounds without progress that a task may have. Default: 3'),
  verifyCommand: setting(
    z.union([text, z.array(z.string()).check(z.minLength(1))]),
    "A shell command or an argument list that checks each passing feature. It runs outside the agent's sandbox",
  ),
  verifyTimeoutMs: setting(z.int32().check(z.positive()), 'The time limit of one check. Default: 120000'),
  until: setting(z.enum(['both', 'all_features_pass', 'no_tasks_left']), 'What ends the work. Default: both'),
});

/** What stands in `plugins.entries.autonomous-loop.config`. */
export const settingsSchema = z.strictObject({
  delayMs: setting(z.number().check(z.minimum(0)), 'The wait between a reply and the next message. Default: 30000'),
  defaultMessage: setting(text, 'The message for every agent that has none of its own. Without it, those do not loop'),
  agents: setting(
    z.record(z.string(), text),
    "A message for each agent id. With a workspace, it is added to the workspace's",
  ),
  workspaces: setting(z.record(z.string(), workspaceSchema), 'A project for each agent id'),
  groups: setting(
    z.boolean(),
    'Loop in group chats and channels too. A group that shares the main session counts as the main session. ' +
      'Between two turns, /stop in a group counts only from a sender in commands.allowFrom. Default: false',
  ),
  stopTokens: setting(
    z.array(z.string().check(z.regex(/^\S(.*\S)?$/, 'expected one line, with no space around it'))),
    "Words that idle the loop until you write, when one stands alone on a reply's last line. " +
      'A tag such as <promise>COMPLETE</promise> may be anywhere in that line. Default: DONE, HEARTBEAT_OK',
  ),
  maxRounds: limit(z.int().check(z.minimum(0)), 'Rounds without a message from you. Default: 100'),
  maxFailedRounds: limit(z.int().check(z.minimum(1)), 'Rounds in a row with a provider error or a timeout. Default: 3'),
  maxRoundsWithoutProgress: limit(
    z.int().check(z.minimum(1)),
    'Rounds in a row with the same text and tool calls. Default: 3',
  ),
  maxTokens: limit(z.int().check(z.minimum(0)), 'Tokens since your last message or resume. Default: none'),
  maxCostUsd: limit(
    z.number().check(z.minimum(0)),
    "US dollars since your last message or resume. It needs a price in OpenClaw's model config. Default: none",
  ),
  maxElapsedMs: limit(z.number().check(z.minimum(0)), 'Time since your last message or resume. Default: none'),
});

export type Settings = z.infer<typeof settingsSchema>;

/** The content of `openclaw.plugin.json`. */
export function manifest(version: string): object {
  const { $schema: _, ...configSchema } = z.toJSONSchema(settingsSchema, { target: 'draft-7' });
  return {
    ...PLUGIN,
    version,
    activation: { onStartup: true, onCommands: [COMMAND.name] },
    cliCommands: [{ ...COMMAND, hasSubcommands: true }],
    configSchema,
  };
}
