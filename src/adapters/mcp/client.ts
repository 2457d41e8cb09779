import * as z from 'zod/mini';
import { describeError, LoopwrightError } from '../../index.js';
import { parse } from '../../support/options.js';
import { MAX_TIMER_MS } from '../../support/timer.js';
import { watchIdleTime } from './idle-time.js';

/** A connected `Client` of the official SDK: `@modelcontextprotocol/sdk` 1 or `@modelcontextprotocol/client` 2. */
export interface McpClient {
  readonly transport?: unknown;
  /** Only version 2 has this. */
  getProtocolEra?(): string | undefined;
  getServerCapabilities(): { readonly tools?: unknown } | undefined;
  request(request: never, resultSchema: never, options: never): Promise<unknown>;
  callTool(params: never, options: never): Promise<unknown>;
}

const hint = z.catch(z.boolean(), false);

/** Only a name is required, so that a flaw in one field costs that field and not the list. */
const listedTool = z.object({
  name: z.string().check(z.minLength(1)),
  description: z.catch(z.string(), ''),
  inputSchema: z.catch(z.looseObject({}), {}),
  annotations: z.catch(z.optional(z.object({ readOnlyHint: hint, idempotentHint: hint })), undefined),
  execution: z.catch(z.optional(z.object({ taskSupport: z.string() })), undefined),
});

export type ListedTool = z.output<typeof listedTool>;

const pageSchema = z.object({ tools: z.array(z.unknown()), nextCursor: z.nullish(z.string()) });
const anyResult = z.looseObject({});

const MAX_PAGES = 1000;

/** The tools that can be called, by name. The SDK's `listTools` would refuse a whole page for one malformed tool. */
export async function listTools(client: McpClient, idleTimeoutMs: number): Promise<Map<string, ListedTool>> {
  const tools = new Map<string, ListedTool>();
  if (!client.getServerCapabilities()?.tools) return tools;
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    // An empty cursor is a valid one, but some servers mean the end by it. They then refuse it, or start over.
    const mayBeEnd = cursor === '';
    const page = parse(
      pageSchema,
      await request(client, 'tools/list', cursor === undefined ? {} : { cursor }, waiting(idleTimeoutMs)).catch(
        (error: unknown) => (mayBeEnd && isAnswer(error) ? { tools: [] } : Promise.reject(error)),
      ),
    );
    const listed = page.tools.flatMap((entry) => listedTool.safeParse(entry).data ?? []);
    const startedOver =
      mayBeEnd && (listed.length > 0 ? listed.every(({ name }) => tools.has(name)) : !page.nextCursor);
    for (const tool of listed) tools.set(tool.name, tool);
    cursor = page.nextCursor ?? undefined;
    if (cursor === undefined || startedOver) {
      return new Map([...tools].filter(([, { execution }]) => execution?.taskSupport !== 'required'));
    }
  }
  throw new Error(`The list has more than ${MAX_PAGES} pages`);
}

/**
 * Sends one call, and cancels it if `signal` aborts. The result is not checked against an output schema: by then the
 * tool has run, and an error would invite the model to run it again.
 */
export async function callTool(
  client: McpClient,
  { name, inputSchema }: ListedTool,
  input: unknown,
  { signal, idleTimeoutMs }: { readonly signal: AbortSignal; readonly idleTimeoutMs: number },
): Promise<unknown> {
  if (!client.transport) throw refusal('The MCP server is not connected, so the call was not sent');
  const params = { name, arguments: input };
  // In the 2026 protocol a question ends the request, so the SDK's own timer does not run while it is answered.
  const idle =
    client.getProtocolEra?.() === 'modern' ? undefined : watchIdleTime(client.transport, idleTimeoutMs, signal);
  const options = idle
    ? { timeout: MAX_TIMER_MS, onprogress: idle.restart, signal: idle.signal }
    : { ...waiting(idleTimeoutMs), signal };
  try {
    // Newer protocols mirror some arguments into HTTP headers, which only version 2's `callTool` does.
    return await (client.getProtocolEra
      ? client.callTool(params as never, { ...options, toolDefinition: { name, inputSchema } } as never)
      : request(client, 'tools/call', params, options));
  } catch (error) {
    if (isAnswer(error) || neverConnected(error)) throw error;
    throw new LoopwrightError('timeout', `The MCP server gave no answer: ${describeError(error)}`, { cause: error });
  } finally {
    idle?.stop();
  }
}

/** An error that a retry would only repeat. The status is how a `RetryPolicy` knows. */
export function refusal(message: string): Error {
  return Object.assign(new Error(message), { status: 400 });
}

function request(client: McpClient, method: string, params: object, options: object): Promise<unknown> {
  return client.request({ method, params } as never, anyResult as never, options as never);
}

/**
 * The SDK always sets a timer, which would fire at once for `Infinity`, so it gets the longest that one can hold.
 * A server reports progress only to a caller that has a handler for it.
 */
function waiting(idleTimeoutMs: number): object {
  return { timeout: Math.min(idleTimeoutMs, MAX_TIMER_MS), resetTimeoutOnProgress: true, onprogress: () => {} };
}

/** The JSON-RPC codes that version 1 of the SDK makes up itself: a closed connection, and its own timeout. */
const NO_ANSWER: readonly number[] = [-32000, -32001];

/** Whether the server said no, with a JSON-RPC error or an HTTP 4xx. After anything else, the tool may have run. */
function isAnswer(error: unknown): boolean {
  const { code, status } = Object(error) as { code?: unknown; status?: unknown };
  const number = status ?? code;
  if (typeof number !== 'number') return false;
  return number <= -32000 ? !NO_ANSWER.includes(number) : number >= 400 && number < 500 && number !== 408;
}

const NO_CONNECTION: readonly unknown[] = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN'];

/** `fetch` puts the socket's error in `cause`, and the SDK may wrap that once more. */
function neverConnected(error: unknown): boolean {
  const { cause } = Object(error) as Error;
  return [cause, Object(cause).cause].some((link) => NO_CONNECTION.includes(Object(link).code));
}
