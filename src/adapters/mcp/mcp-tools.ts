import * as z from 'zod/mini';
import { describeError, LoopwrightError, type StandardSchema, type Tool, tool } from '../../index.js';
import type { JsonObject } from '../../support/json.js';
import { checkOptions, timeLimit } from '../../support/options.js';
import { printable } from '../../support/text.js';
import { plainReading } from '../../tool/plain-reading.js';
import { callTool, listTools, type McpClient } from './client.js';
import { acceptedName, shownSchema } from './definition.js';
import { readResult } from './result.js';

/**
 * The options of one server. Lists use the server's own names for its tools, and a name that the server lacks throws.
 */
export interface McpServerOptions {
  /** The connected client, on any transport. */
  readonly client: McpClient;
  /**
   * Whether to believe the server's `readOnlyHint` and `idempotentHint`. A tool with either becomes `idempotent`, so it
   * is retried and runs again after a crash. Default `false`.
   */
  readonly trusted?: boolean | undefined;
  /** The tools to offer. Default: all. */
  readonly only?: readonly string[] | undefined;
  /**
   * The tools that pause the run for a person: `true` for all, a list, or `'unless-read-only'`. Without `trusted`, no
   * tool counts as read-only. Default `false`.
   */
  readonly needsApproval?: boolean | readonly string[] | 'unless-read-only' | undefined;
  /**
   * How long the server may go without an answer or a report of progress. Time that it spends waiting for your client,
   * as for a person's answer to an elicitation, does not count. The run's deadline always applies. Default 60,000.
   */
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

/** The server checks the arguments, since its schema may use any keyword of any dialect. Only their types are repaired here. */
function repairingSchema(schema: object): StandardSchema {
  return { '~standard': { validate: (value) => ({ value: plainReading(value, schema as JsonObject) }) } };
}

/**
 * Gives the tools of connected MCP servers. Each key names a server, and its value is a client or `McpServerOptions`.
 * You close the clients yourself. The results are ordinary tools, so `{ ...tool, exclusive: true }` changes any other
 * setting.
 *
 * A tool is named `<server>__<tool>`. Providers accept 64 letters, digits, `_` and `-`, so a name that does not fit is
 * changed and ends in a hash of the original: `a.b` on the server `odd` becomes `odd__a_b_2e7336dc`. A name does not
 * depend on other tools or servers, so a stored session still resumes after you add one.
 *
 * The list is read once, through up to 1,000 pages. To pick up a change, call `mcpTools` again and make a new loop. A
 * tool that has no name, or can only run as an MCP task, is left out.
 *
 * The model is shown the server's schema, with a union at its top flattened as for any tool. A schema that is missing,
 * or nested deeper than 64 levels, is shown as "any object". The server checks the arguments, after JSON that was sent
 * as text is parsed and a `null` for an absent argument is dropped.
 *
 * | The server | The call's status | The model is shown |
 * | --- | --- | --- |
 * | Gives text, links or text resources | `ok` | The text, also when it comes as a blob |
 * | Gives `structuredContent` | `ok` | That JSON, and the text if it differs. A file's data is not repeated, and output schemas are not checked |
 * | Gives PNG, JPEG, GIF, WebP or PDF | `ok` | The file. Any other type becomes a note, since a provider might refuse it |
 * | Sets `isError`, or answers with a JSON-RPC error or HTTP 4xx | `error` | The server's words |
 * | Was already disconnected, or refuses the connection | `error` | That the call was not sent |
 * | Stays silent, dies, resets the connection or answers HTTP 5xx | `unknown` | That the call may have happened |
 *
 * Some answers look like a failure on the way, so they are `unknown` too: the JSON-RPC codes -32000 and -32001, a code
 * outside the reserved range, and a malformed result under version 2 of the SDK. Only a trusted idempotent tool is sent
 * again, and the call stays `unknown` if that retry fails.
 *
 * An abort, the run's deadline or `idleTimeoutMs` sends the server `notifications/cancelled`. The call is still
 * `unknown`, since the server may have acted first.
 */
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
        input: repairingSchema(jsonSchema),
        idempotent: readOnlyHint || idempotentHint,
        needsApproval: Array.isArray(asks) ? asks.includes(spec.name) : asks,
        execute: async (input, { signal }) =>
          readResult(await callTool(client, spec, input, { signal, idleTimeoutMs })),
      });
      return [await acceptedName(server, spec.name), defined];
    }),
  );
}
