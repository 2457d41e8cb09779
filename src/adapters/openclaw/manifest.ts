import * as z from 'zod';

export const PLUGIN = {
  id: 'autonomous-loop',
  name: 'Autonomous Loop',
  description: 'Sends an agent its next message after each reply, until it is done or a stop file appears',
} as const;

/** The name of both the chat command and the CLI subcommand. `/loop` is OpenClaw's own. */
export const COMMAND = { name: 'autoloop', description: 'Show, pause or resume the autonomous loop' } as const;

const text = z.string().regex(/\S/, 'expected text that is not blank');

/** JSON has no `Infinity`, so a limit is lifted by name. */
function limit(number: z.ZodType<number>): z.ZodOptional<z.ZodType<number | 'unlimited'>> {
  return z.union([number, z.literal('unlimited')]).optional();
}

const workspaceSchema = z.strictObject({
  // OpenClaw would resolve a relative path against the plugin's own folder.
  dir: z
    .string()
    .regex(/^(?:[~/\\]|[A-Za-z]:)/, 'expected an absolute path, or one that begins with ~')
    .optional()
    .describe("The project's folder. Default: the agent's own workspace"),
  goal: text.optional(),
  taskFile: text.optional(),
  featureFile: text.optional(),
  setAsideAfter: limit(z.int().min(1)),
  verifyCommand: z.union([text, z.array(z.string()).min(1)]).optional(),
  verifyTimeoutMs: z.int32().positive().optional(),
  until: z.enum(['both', 'all_features_pass', 'no_tasks_left']).optional(),
});

/** What stands in `plugins.entries.autonomous-loop.config`. The defaults are the trigger's. */
export const settingsSchema = z.strictObject({
  delayMs: z.number().min(0).optional().describe('The wait between a reply and the next message'),
  defaultMessage: text.optional().describe('The message for every agent that has none of its own'),
  agents: z.record(z.string(), text).optional().describe('A message for each agent id'),
  workspaces: z.record(z.string(), workspaceSchema).optional().describe('A project for each agent id'),
  groups: z.boolean().optional().describe('Loop in group chats too'),
  stopTokens: z.array(z.string().regex(/^\S(.*\S)?$/, 'expected one line, with no space around it')).optional(),
  maxRounds: limit(z.int().min(0)),
  maxFailedRounds: limit(z.int().min(1)),
  maxRoundsWithoutProgress: limit(z.int().min(1)),
  maxTokens: limit(z.int().min(0)),
  maxCostUsd: limit(z.number().min(0)),
  maxElapsedMs: limit(z.number().min(0)),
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
