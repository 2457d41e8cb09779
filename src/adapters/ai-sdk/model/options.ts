import * as z from 'zod/mini';
import { callback, checkOptions } from '../../../support/options.js';

/** A language model from an AI SDK provider. It is described by shape, so that any provider version fits. */
export interface AiSdkLanguageModel {
  /** `v3` for AI SDK 6, and `v4` for AI SDK 7. */
  readonly specificationVersion: 'v3' | 'v4';
  /** The provider's name, such as `anthropic.messages`. */
  readonly provider: string;
  /** The model's id, which is the key into `prices`. */
  readonly modelId: string;
  /** Makes one request for a whole reply. */
  doGenerate(options: never): PromiseLike<unknown>;
  /** Makes one request for a streamed reply. */
  doStream(options: never): PromiseLike<unknown>;
}

const EFFORTS = ['provider-default', 'none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;

/** Options of `aiSdkModel`. The sampling settings go to the provider as they are, and default to the provider's own. */
export interface AiSdkOptions {
  /** The most tokens in one reply. */
  readonly maxOutputTokens?: number | undefined;
  /** How random the sampling is, from 0 upwards. */
  readonly temperature?: number | undefined;
  /** Samples only from the likeliest tokens that add up to this probability. */
  readonly topP?: number | undefined;
  /** Samples only from this many of the likeliest tokens. */
  readonly topK?: number | undefined;
  /** Makes a token less likely once it has appeared. */
  readonly presencePenalty?: number | undefined;
  /** Makes a token less likely each time that it appears. */
  readonly frequencyPenalty?: number | undefined;
  /** Texts at which the model ends its reply. */
  readonly stopSequences?: readonly string[] | undefined;
  /** Makes sampling repeatable, where the provider can. */
  readonly seed?: number | undefined;
  /** HTTP headers to add to each request. */
  readonly headers?: Readonly<Record<string, string | undefined>> | undefined;
  /**
   * Options by provider, as in the AI SDK. For OpenAI's Responses API, `store` defaults to `false`, because stored
   * items expire, and tools' schemas are not made strict. `conversation` and `previousResponseId` are refused, because
   * the loop sends the whole history each time.
   */
  readonly providerOptions?: Readonly<Record<string, Readonly<Record<string, unknown>>>> | undefined;
  /**
   * How hard the model thinks, such as `'high'`. Default: the provider's own. It needs a provider of spec v4. Earlier
   * ones take the effort in `providerOptions`.
   */
  readonly reasoning?: (typeof EFFORTS)[number] | undefined;
  /** With `false`, each reply is fetched whole, and there are no deltas and no idle timeout. Default `true`. */
  readonly stream?: boolean | undefined;
  /**
   * How long Claude keeps the prompt in its cache, or `false` for no caching. Default `'5m'`.
   *
   * Up to three breakpoints are set: after the first message, at the end of the previous request, and at the end of
   * this one. By default none is set if you give `providerOptions.anthropic.cacheControl`. On Amazon Bedrock, Claude
   * gets the same cache points and Nova gets the first. Claude through `@ai-sdk/openai-compatible` gets none. The
   * caches of OpenAI and Gemini need no option, because the loop only appends to a prompt.
   */
  readonly cache?: '5m' | '1h' | false | undefined;
  /**
   * The types of file that the model can read, such as `audio/*`. Pass `[]` for a text-only model. Default: PNG, JPEG,
   * GIF, WebP and PDF. Groq, xAI and DeepSeek take no PDF, and Gemini takes all images, audio and video too.
   *
   * A text file is sent as text. A file that a tool result cannot hold follows in a user message. The model gets a note
   * in place of any other type, and of data that is empty or not base64. Claude also gets a note in place of an image
   * over 10 MiB of base64, or 5 MiB through another host. Pixel sizes and counts are not checked. If the provider
   * refuses a file, the loop removes it from the prompt and asks again.
   */
  readonly mediaTypes?: readonly string[] | undefined;
  /**
   * Whether the loop's `output` schema is also sent as the provider's response format. The system prompt asks for the
   * schema, and the loop validates the answer, in any case. Set `true` for a model that takes a format beside its tools
   * and is not listed here, such as an Azure deployment with a name of your own. By default these models get one:
   *
   * | Model | When | Optional properties |
   * | --- | --- | --- |
   * | OpenAI since GPT-4o, also on Azure, OpenRouter and Vercel's gateway | With any tools | None |
   * | Claude since 4.5. On Bedrock with spec v4: Sonnet 4.5, Opus 4.5 and Opus 4.6 | Without `providerTools` | Up to 24 |
   * | Gemini since 3 | Without `providerTools` | Any |
   * | Grok since 4 | Without `providerTools` | None |
   * | Gemini 2, and Mistral's API | Without any tools | Any |
   * | gpt-oss on Groq, and `@ai-sdk/openai-compatible` with `supportsStructuredOutputs` | Without any tools | None |
   *
   * The schema must be an object with named properties. It stays in the prompt alone if it has a record, a tuple, an
   * intersection, a value of any type, recursion or too many optional properties. For OpenAI, write `.nullable()` in
   * place of `.optional()`. Bounds and patterns are left out of the format, and the loop still checks them. A request
   * that forces a tool call has no format.
   *
   * If a server answers a request that has a format with a 400 or 422, the request is sent once more without it. If
   * that works, you get a warning, and that format is not sent again.
   */
  readonly nativeOutput?: boolean | undefined;
  /**
   * The provider's own tools by name, such as `{ web_search: openai.tools.webSearch() }`. Default: none.
   *
   * The provider runs them. Their calls and results are stored as `opaque` parts, which go back only to that provider.
   * If a stop or a compaction separates a call from its result, the half that is left is not sent, and neither is a
   * citation of a search that may be gone. The run's answer is the text after the last of them. Anthropic's code
   * execution keeps its container until that expires.
   *
   * Some of these tools are for you to run, such as OpenAI's `apply_patch` and `shell`. Give the loop a tool of the
   * same name. If it throws or returns plain text, the provider still gets an output of the shape that it expects.
   *
   * When a hosted tool asks for approval, the run pauses with the call in `pending`. You can approve or deny the call,
   * but not edit its input. The provider runs the call when it reads your approval. If that request breaks, or the
   * process dies during it, the approval is not sent again, not even to a `fallback`. The model is told that the
   * outcome is unknown.
   *
   * OpenAI's `requireApproval` makes `store` default to `true`, because the request can go back only as a stored item.
   * Such a session lasts only as long as OpenAI keeps its items. One model with and without `store` counts as two
   * providers, since neither can be sent the other's items.
   */
  readonly providerTools?: Readonly<Record<string, object>> | undefined;
  /** Told once of each thing that the provider ignored, and each file left out. Default `console.warn`. */
  readonly onWarning?: ((message: string) => void) | undefined;
}

const modelSchema = z.object(
  {
    specificationVersion: z.enum(['v3', 'v4'], 'expected v3 or v4, as in the providers for AI SDK 6 and 7'),
    provider: z.string(),
    modelId: z.string(),
    doGenerate: callback,
    doStream: callback,
  },
  "expected a provider's language model, such as anthropic('claude-sonnet-4-5')",
);

const providerTool = z.object({
  type: z.literal('provider', "expected one of the provider's own tools"),
  id: z.templateLiteral([z.string(), '.', z.string()]),
  args: z.record(z.string(), z.unknown()),
});

const optionsSchema = z.partial(
  z.strictObject({
    maxOutputTokens: z.int().check(z.minimum(1)),
    temperature: z.number().check(z.minimum(0)),
    topP: z.number().check(z.minimum(0), z.maximum(1)),
    topK: z.int().check(z.minimum(0)),
    presencePenalty: z.number(),
    frequencyPenalty: z.number(),
    stopSequences: z.array(z.string()),
    seed: z.int(),
    headers: z.record(z.string(), z.optional(z.string())),
    providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())),
    reasoning: z.enum(EFFORTS),
    stream: z.boolean(),
    cache: z.literal(['5m', '1h', false]),
    mediaTypes: z.array(
      z.string().check(z.regex(/^[\w.+-]+\/([\w.+-]+|\*)$/, 'expected a type such as image/png or audio/*')),
    ),
    nativeOutput: z.boolean(),
    providerTools: z.record(z.string(), providerTool),
    onWarning: callback as z.ZodMiniType<AiSdkOptions['onWarning']>,
  }),
);

export type CheckedOptions = z.output<typeof optionsSchema>;
export type ProviderTools = NonNullable<CheckedOptions['providerTools']>;

export function checkArguments(model: AiSdkLanguageModel, options: AiSdkOptions): CheckedOptions {
  checkOptions('aiSdkModel', z.object({ model: modelSchema }), { model });
  const schema = optionsSchema.check(
    z.refine(({ reasoning }) => !reasoning || model.specificationVersion === 'v4', {
      path: ['reasoning'],
      error: 'a provider of spec v3 would ignore this; set it in providerOptions',
    }),
  );
  return checkOptions('aiSdkModel', schema, options);
}
