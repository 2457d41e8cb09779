import { readFileSync } from 'node:fs';
import * as z from 'zod';

/** A provider's JSON, of which the replay reads only a few fields. */
export type Wire = ReturnType<typeof JSON.parse>;

export type Api = 'anthropic' | 'chat' | 'responses' | 'gemini';

/** One request and its response. */
export interface Exchange {
  /** `undefined` for an endpoint that does not generate a reply. */
  readonly api: Api | undefined;
  readonly modelId: string;
  readonly request: Wire;
  readonly status: number;
  readonly contentType: string;
  readonly response: string;
}

const recordingSchema = z.object({
  exchanges: z
    .array(
      z.object({
        request: z.object({ url: z.url(), body: z.unknown().optional() }),
        response: z.object({ status: z.int(), contentType: z.string(), body: z.unknown() }),
      }),
    )
    .min(1),
});

const ENDPOINTS: Record<string, Api> = {
  '/messages': 'anthropic',
  '/chat/completions': 'chat',
  '/responses': 'responses',
  ':generateContent': 'gemini',
};

export function readRecording(path: string): Exchange[] {
  const { exchanges } = recordingSchema.parse(JSON.parse(new TextDecoder().decode(readFileSync(path))));
  return exchanges.map(({ request, response: { status, contentType, body } }) => {
    const { pathname } = new URL(request.url);
    const sent: Wire = request.body ?? {};
    return {
      api: Object.entries(ENDPOINTS).find(([ending]) => pathname.endsWith(ending))?.[1],
      modelId: sent.model ?? /models\/(.+):/.exec(pathname)?.[1],
      request: sent,
      status,
      contentType,
      response: typeof body === 'string' ? body : JSON.stringify(body),
    };
  });
}
