import * as z from 'zod/mini';

export const PLUGIN = {
  id: 'autonomous-loop',
  name: 'Autonomous Loop',
  description: 'Sends an agent its next message after each reply, until it is done or a stop file appears',
} as const;

/** The name of both the chat command and the CLI subcommand. `/loop` is OpenClaw's own. */
export const COMMAND = { name: 'autoloop', description: 'Show, pause or resume the autonomous loop' } as const;

const text = z.string().check(z.regex(/\S/, 'expected text that is not blank'));

/** JSON has no `Infinity`, so a limit is lifted by name. */
function limit(number: z.ZodMiniType<number>): z.ZodMiniOptional<z.ZodMiniType<number | 'unlimited'>> {
  return z.optional(z.union([number, z.literal('unlimited')]));
}

const workspaceSchema = z.strictObject({
  // OpenClaw would resolve a relative path against the plugin's own folder.
  dir: z
    .optional(
      z.string().check(z.regex(/^(?:[~/\\]|[A-Za-z]:)/, 'expected an absolute path, or one that begins with ~')),
    )
    .check(z.describe("The project's folder. Default: the agent's own workspace")),
  goal: z.optional(text),
  taskFile: z.optional(text),
  featureFile: z.optional(text),
  setAsideAfter: limit(z.int().check(z.minimum(1))),
  verifyCommand: z.optional(z.union([text, z.array(z.string()).check(z.minLength(1))])),
  verifyTimeoutMs: z.optional(z.int32().check(z.positive())),
  until: z.optional(z.enum(['both', 'all_features_pass', 'no_tasks_left'])),
});

/** What stands in `plugins.entries.autonomous-loop.config`. The defaults are the trigger's. */
export const settingsSchema = z.strictObject({
  delayMs: z
    .optional(z.number().check(z.minimum(0)))
    .check(z.describe('The wait between a reply and the next message')),
  defaultMessage: z.optional(text).check(z.describe('The message for every agent that has none of its own')),
  agents: z.optional(z.record(z.string(), text)).check(z.describe('A message for each agent id')),
  workspaces: z.optional(z.record(z.string(), workspaceSchema)).check(z.describe('A project for each agent id')),
  groups: z.optional(z.boolean()).check(z.describe('Loop in group chats too')),
  stopTokens: z.optional(
    z.array(z.string().check(z.regex(/^\S(.*\S)?$/, 'expected one line, with no space around it'))),
  ),
  maxRounds: limit(z.int().check(z.minimum(0))),
  maxFailedRounds: limit(z.int().check(z.minimum(1))),
  maxRoundsWithoutProgress: limit(z.int().check(z.minimum(1))),
  maxTokens: limit(z.int().check(z.minimum(0))),
  maxCostUsd: limit(z.number().check(z.minimum(0))),
  maxElapsedMs: limit(z.number().check(z.minimum(0))),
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
