// What is taken from a browser's request. The rest of it, the history above all, is never read.

import * as z from 'zod';
import type { FilePart, TextPart } from '../../../index.js';
import { describeError } from '../../../support/errors.js';
import { describeIssues } from '../../../support/options.js';
import { isBlank } from '../../../support/text.js';
import { readFile } from '../history/content.js';

/** A request that is not served. Its message is meant for the browser. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const MAX_ID_CHARS = 256;

export const idSchema = z.string().min(1).max(MAX_ID_CHARS);

const userMessage = z.object({
  id: idSchema,
  role: z.literal('user'),
  parts: z.array(
    z.discriminatedUnion('type', [
      z.object({ type: z.literal('text'), text: z.string() }),
      z.object({
        type: z.literal('file'),
        url: z.string(),
        mediaType: z.string().regex(/^([\w.+-]+\/[\w.+-]+(;[\w =.+-]*)*)?$/),
        filename: z.string().optional(),
      }),
    ]),
  ),
});

const assistantMessage = z.object({
  id: z.string(),
  role: z.literal('assistant'),
  parts: z.array(
    z.looseObject({
      type: z.string(),
      toolCallId: z.string().optional(),
      errorText: z.string().optional(),
      approval: z
        .object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() })
        .optional(),
    }),
  ),
});

export type UserMessage = z.output<typeof userMessage>;
export type AssistantMessage = z.output<typeof assistantMessage>;

const bodySchema = z
  .looseObject({ messages: z.array(z.unknown()).optional() })
  .transform(({ messages, ...body }): unknown => ({ message: messages?.at(-1), ...body }))
  .pipe(
    z.object({
      id: idSchema,
      trigger: z.enum(['submit-message', 'regenerate-message']).optional(),
      messageId: z.string().nullish(),
      message: z.discriminatedUnion('role', [userMessage, assistantMessage]),
    }),
  );

export type ChatBody = z.output<typeof bodySchema>;

export function parse<Value>(schema: z.ZodType<Value>, given: unknown): Value {
  const parsed = schema.safeParse(given);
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
