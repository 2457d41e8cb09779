// What is taken from a browser's request. The rest of it, the history above all, is never read.

import * as z from 'zod/mini';
import type { FilePart, TextPart } from '../../../index.js';
import { describeError } from '../../../support/errors.js';
import { describeIssues, safeParse } from '../../../support/options.js';
import { isBlank } from '../../../support/text.js';
import { readFile } from '../history/content.js';
import { REPLY_SUFFIX, RESERVED_PREFIX } from './turns.js';

/** A request that is not served. Its message is meant for the browser. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const MAX_ID_CHARS = 256;
const MAX_PARTS = { user: 1000, assistant: 30_000 };

export const idSchema = z.string().check(z.minLength(1), z.maxLength(MAX_ID_CHARS));

/** The parts are counted before they are checked, since each bad one costs far more to describe than to send. */
function partsOf<Part>(part: z.ZodMiniType<Part>, max: number): z.ZodMiniType<Part[]> {
  const isFew = (parts: unknown): boolean => Array.isArray(parts) && parts.length <= max;
  return z.pipe(z.custom(isFew, `expected a list of at most ${max}`), z.array(part));
}

const userMessage = z.object({
  id: idSchema.check(
    z.refine(
      (id) => !id.startsWith(RESERVED_PREFIX) && !id.endsWith(REPLY_SUFFIX),
      `only the server's ids begin with ${RESERVED_PREFIX} or end with ${REPLY_SUFFIX}`,
    ),
  ),
  role: z.literal('user'),
  parts: partsOf(
    z.discriminatedUnion('type', [
      z.object({ type: z.literal('text'), text: z.string() }),
      z.object({
        type: z.literal('file'),
        url: z.string(),
        mediaType: z.string().check(z.regex(/^([\w.+-]+\/[\w.+-]+(;[\w =.+-]*)*)?$/)),
        filename: z.optional(z.string()),
      }),
    ]),
    MAX_PARTS.user,
  ),
});

const assistantMessage = z.object({
  id: z.string(),
  role: z.literal('assistant'),
  parts: partsOf(
    z.looseObject({
      type: z.string(),
      toolCallId: z.optional(z.string()),
      errorText: z.optional(z.string()),
      approval: z.optional(
        z.object({ id: z.string(), approved: z.optional(z.boolean()), reason: z.optional(z.string()) }),
      ),
    }),
    MAX_PARTS.assistant,
  ),
});

export type UserMessage = z.output<typeof userMessage>;
export type AssistantMessage = z.output<typeof assistantMessage>;

const bodySchema = z.pipe(
  z.pipe(
    z.looseObject({ messages: z.optional(z.array(z.unknown())) }),
    z.transform(({ messages, ...body }): unknown => ({ message: messages?.at(-1), ...body })),
  ),
  z.object({
    id: idSchema,
    trigger: z.optional(z.enum(['submit-message', 'regenerate-message'])),
    messageId: z.nullish(z.string()),
    message: z.discriminatedUnion('role', [userMessage, assistantMessage]),
  }),
);

export type ChatBody = z.output<typeof bodySchema>;

export function parse<Value>(schema: z.ZodMiniType<Value>, given: unknown): Value {
  const parsed = safeParse(schema, given);
  if (!parsed.success) throw new Refusal(400, `The request is malformed: ${describeIssues(parsed.error.issues)}`);
  return parsed.data;
}

/** A page of another site cannot send this type without the server's leave, so it cannot post with the user's cookies. */
export function expectJson({ headers }: Request): void {
  if (!/^application\/json\s*(;|$)/i.test(headers.get('content-type') ?? ''))
    throw new Refusal(415, 'The content type must be application/json.');
}

export async function readBody({ body }: Request, maxBytes: number): Promise<ChatBody> {
  let bytes = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new RangeError();
      controller.enqueue(chunk);
    },
  });
  // Cancelling the body would close the connection on some servers, before the refusal is sent.
  const json = await new Response(body?.pipeThrough(limit, { preventCancel: true })).json().catch(() => {
    throw bytes > maxBytes
      ? new Refusal(413, `The request is over ${maxBytes} bytes.`)
      : new Refusal(400, 'The body is not JSON.');
  });
  return parse(bodySchema, json);
}

export function contentOf({ parts }: UserMessage): (TextPart | FilePart)[] {
  try {
    const content = parts
      .filter((part) => part.type === 'file' || !isBlank(part.text))
      .map((part) => (part.type === 'file' ? readFile(part) : part));
    if (content.length === 0) throw new Error('it is empty');
    return content;
  } catch (error) {
    throw new Refusal(400, `The message cannot be sent: ${describeError(error)}.`);
  }
}
