import * as z from 'zod/mini';
import { describeError, LoopwrightError, type StandardSchema, type Tool, tool } from '../../index.js';
import type { JsonObject } from '../../support/json.js';
import { checkOptions, timeLimit } from '../../support/options.js';
import { printable } from '../../support/text.js';
import { plainReading } from '../../tool/plain-reading.js';
import { callTool, listTools, type McpClient } from './client.js';
import { providerName, shownSchema } from './definition.js';
import { readResult } from './result.js';

/** One server, in the long form. Tools are named here as the server names them. */
export interface McpServerOptions {
  readonly client: McpClient;
  /** Believe the server when it marks a tool as read-only or idempotent, and so retry it and rerun it after a crash. */
  readonly trusted?: boolean | undefined;
  /** The tools to offer. Default: all. */
  readonly only?: readonly string[] | undefined;
  /** The tools that pause the run for a person: all, these, or all but those that a trusted server marks read-only. */
  readonly needsApproval?: boolean | readonly string[] | 'unless-read-only' | undefined;
  /** How long the server may go without an answer or a report of progress, unless it waits for you. Default 60,000. */
  readonly idleTimeoutMs?: number | undefined;
}

const isClient = (value: unknown): value is McpClient =>
  typeof (value as McpClient | undefined)?.getServerCapabilities === 'function';

const names = z.array(z.string());

const serverSchema = z.strictObject({
  client: z
    .custom<McpClient>(isClient, { error: 'expected a Client of the MCP SDK', abort: true })
    .check(
      z.refine((client) => client.transport, 'expected a connected client: await client.connect(transport) first'),
    ),
  trusted: z._default(z.boolean(), false),
  only: z.optional(names),
  needsApproval: z._default(
    z.union(
      [z.boolean(), names, z.literal('unless-read-only')],
      "expected a boolean, tool names or 'unless-read-only'",
    ),
    false,
  ),
  idleTimeoutMs: z._default(timeLimit, 60_000),
});

/** With no `__` inside or `_` at its end, a server's name cannot be confused with the start of a tool's. */
const serverName = z
  .string()
  .check(
    z.regex(
      /^(?=.{1,32}$)[a-z](?:[-_]?[a-z\d])*$/i,
      'expected a name like "files" or "my-crm", of up to 32 characters',
    ),
  );

const serversSchema = z.custom<object>(
  (servers) => typeof servers === 'object' && servers !== null && !Array.isArray(servers) && !isClient(servers),
  'expected clients by name, as in mcpTools({ files: client })',
);

/** The server checks the arguments, since its schema may use any keyword of any dialect. Only their types are mended here. */
function unchecked(schema: object): StandardSchema {
  return { '~standard': { validate: (value) => ({ value: plainReading(value, schema as JsonObject) }) } };
}

/** The tools of connected MCP servers, each named `<server>__<tool>`. The clients stay yours to close. */
export async function mcpTools(servers: {
  readonly [server: string]: McpClient | McpServerOptions;
}): Promise<Record<string, Tool>> {
  checkOptions('mcpTools', serversSchema, servers);
  const lists = await Promise.all(Object.entries(servers).map(([server, options]) => serverTools(server, options)));
  return Object.fromEntries(lists.flat());
}

async function serverTools(server: string, options: McpClient | McpServerOptions): Promise<[string, Tool][]> {
  const owner = `mcpTools: ${printable(server)}`;
  checkOptions(owner, serverName, server);
  const { client, trusted, only, needsApproval, idleTimeoutMs } = checkOptions(
    owner,
    serverSchema,
    isClient(options) ? { client: options } : options,
  );
  const listed = await listTools(client, idleTimeoutMs).catch((cause: unknown) => {
    throw new Error(`${owner}: its tools could not be listed: ${describeError(cause)}`, { cause });
  });

  // A misspelt name must not leave a tool unguarded.
  for (const [key, wanted] of Object.entries({ only, needsApproval })) {
    const missing = Array.isArray(wanted) ? wanted.find((name) => !listed.has(name)) : undefined;
    if (missing === undefined) continue;
    const known = printable([...listed.keys()].join(', '), 1000);
    throw new LoopwrightError('invalid_option', `${owner}: ${key}: no tool "${printable(missing)}". It has: ${known}`);
  }

  const offered = [...listed.values()].filter(({ name }) => only?.includes(name) ?? true);
  return Promise.all(
    offered.map(async (spec): Promise<[string, Tool]> => {
      const { readOnlyHint = false, idempotentHint = false } = (trusted && spec.annotations) || {};
      const asks = needsApproval === 'unless-read-only' ? !readOnlyHint : needsApproval;
      const jsonSchema = shownSchema(spec);
      const defined = tool({
        description: spec.description.toWellFormed(),
        jsonSchema,
        input: unchecked(jsonSchema),
        idempotent: readOnlyHint || idempotentHint,
        needsApproval: Array.isArray(asks) ? asks.includes(spec.name) : asks,
        execute: async (input, { signal }) =>
          readResult(await callTool(client, spec, input, { signal, idleTimeoutMs })),
      });
      return [await providerName(server, spec.name), defined];
    }),
  );
}
