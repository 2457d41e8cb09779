import * as z from 'zod/mini';
import { callback, checkOptions } from '../../support/options.js';

/** A language model from an AI SDK provider. It is described by shape, so that any provider version fits. */
export interface AiSdkLanguageModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

const EFFORTS = ['provider-default', 'none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;

/** Options of `aiSdkModel`. Those without a comment go to the provider as they are. */
export interface AiSdkOptions {
  readonly maxOutputTokens?: number | undefined;
  readonly temperature?: number | undefined;
  readonly topP?: number | undefined;
  readonly topK?: number | undefined;
  readonly presencePenalty?: number | undefined;
  readonly frequencyPenalty?: number | undefined;
  readonly stopSequences?: readonly string[] | undefined;
  readonly seed?: number | undefined;
  readonly headers?: Readonly<Record<string, string | undefined>> | undefined;
  readonly providerOptions?: Readonly<Record<string, Readonly<Record<string, unknown>>>> | undefined;
  /** How hard the model thinks. For providers of spec v4; earlier ones take it in `providerOptions`. */
  readonly reasoning?: (typeof EFFORTS)[number] | undefined;
  /** With `false`, each reply is fetched whole, and there are no deltas and no idle timeout. Default `true`. */
  readonly stream?: boolean | undefined;
  /** How long Claude keeps the prompt in its cache, or `false` for no breakpoints. Default `'5m'`. */
  readonly cache?: '5m' | '1h' | false | undefined;
  /**
   * The types of file that the model can read, such as `audio/*`. A text file is sent as text, and any other is
   * replaced by a note. Default: PNG, JPEG, GIF, WebP and, where the provider takes it, PDF. Gemini takes all images,
   * audio and video too.
   */
  readonly mediaTypes?: readonly string[] | undefined;
  /**
   * Whether the loop's `output` schema is sent as the response format. Default: where the model is known to take one
   * beside the request's tools.
   */
  readonly nativeOutput?: boolean | undefined;
  /** The provider's own tools by name, such as `{ web_search: openai.tools.webSearch() }`. */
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
