import { IMAGES, IMAGES_AND_PDF, type Rules } from './rules.js';

/** The rules of one family. It applies to a model that matches every pattern that it has. */
export interface Profile {
  readonly family: string;
  readonly provider?: RegExp;
  readonly modelId?: RegExp;
  readonly spec?: 'v4';
  readonly rules: { readonly [Name in keyof Rules]?: readonly [value: Rules[Name], source: string] };
}

const MIB = 2 ** 20;
const PYDANTIC_BEDROCK = 'pydantic-ai, providers/bedrock.py';
const PI_BEDROCK = '@earendil-works/pi-ai, providers/amazon-bedrock.js';
const GEMINI_SIGNATURES = 'ai.google.dev/gemini-api/docs/thought-signatures';
const CLAUDE_THINKING = 'platform.claude.com/docs/build-with-claude/preserved-thinking';
const VISION = 'platform.claude.com/docs/en/build-with-claude/vision';
const formats = (name: string): string => `@ai-sdk/${name}, its handling of responseFormat`;
const converter = (name: string): string => `@ai-sdk/${name}, its conversion of a prompt`;

const CLAUDE: Profile['rules'] = {
  callIds: [64, 'openclaw/openclaw#12277'],
  reasoningGroup: ['claude', CLAUDE_THINKING],
  signsPrefix: [true, CLAUDE_THINKING],
  takesBlankText: [false, 'anomalyco/opencode#31259'],
  continuesReply: [true, 'platform.claude.com/docs/build-with-claude/handling-stop-reasons'],
  maxImageChars: [5 * MIB, VISION],
  cacheMarker: ['anthropic', '@ai-sdk/anthropic and @openrouter/ai-sdk-provider both read anthropic.cacheControl'],
};

const CLAUDE_FORMAT: Profile['rules'] = {
  // The results of its own tools are cited, and a format leaves no room for citations.
  responseFormat: ['with-functions', formats('anthropic')],
  maxOptionalProperties: [24, '@ai-sdk/anthropic, MAX_OPTIONAL_PROPERTIES'],
};

/** Later profiles override earlier ones. A model's maker sets rules on any host, and a host adds its own. */
export const PROFILES: readonly Profile[] = [
  {
    family: 'The Responses API, of any server',
    provider: /\.responses$/,
    rules: {
      callIds: [64, 'openclaw/openclaw#875'],
      alternatesRoles: [false, 'openai, responses.d.ts: the input is a list of items'],
      storesItems: [true, converter('openai')],
    },
  },
  {
    family: 'OpenAI Responses',
    provider: /^(openai|azure)\.responses$/,
    rules: {
      mediaTypesInResults: [['*/*'], converter('openai')],
      continuesReply: [true, 'openai, responses.d.ts: the input is a list of items'],
      strictByDefault: [true, 'openai, responses.d.ts: FunctionTool.strict'],
      reasonMeansIncomplete: [true, 'openai, responses.d.ts: incomplete_details'],
    },
  },
  {
    family: 'OpenAI Chat Completions',
    provider: /^(openai|azure)\.chat$/,
    rules: { callIds: [40, 'openclaw/openclaw#875'] },
  },
  {
    family: 'OpenAI through OpenRouter or another gateway',
    provider: /^(openrouter|gateway)|\.chat$/,
    modelId: /^(openai\/|azure\/)?(gpt-\d|o\d)/,
    rules: { callIds: [40, 'openclaw/openclaw#875'] },
  },
  {
    family: 'Gemini',
    modelId: /gemini/i,
    rules: { namesStartWithLetter: [true, '@google/genai, FunctionDeclaration.name'] },
  },
  {
    family: 'Gemini, by its own API',
    provider: /^google(?!.*anthropic)/,
    modelId: /^(?!.*claude)/i,
    rules: {
      namesStartWithLetter: [true, '@google/genai, FunctionDeclaration.name'],
      alternatesRoles: [true, 'google-gemini/gemini-cli#3814'],
      mediaTypes: [['image/*', 'audio/*', 'video/*', 'application/pdf'], converter('google')],
      takesFilesInReplies: [true, converter('google')],
    },
  },
  {
    family: 'Gemini 3 and later, by Chat Completions',
    provider: /\.chat$/,
    modelId: /gemini-[3-9]/i,
    rules: { placeholderSignature: ['skip_thought_signature_validator', GEMINI_SIGNATURES] },
  },
  ...[{ provider: /^mistral/ }, { modelId: /(mis|mix|pix|devs|magis|minis|codes|vox)tral/i }].map(
    (match): Profile => ({
      family: 'Mistral',
      ...match,
      rules: {
        callIds: ['nine-alphanumerics', 'jackmpcollins/magentic#276; on local servers, ml-explore/mlx-lm#1375'],
        reasoning: ['own-only', `${converter('mistral')}, sends any reasoning as the model's own`],
        afterResults: ['nothing', `BerriAI/litellm#6323; on Bedrock, ${PYDANTIC_BEDROCK}`],
      },
    }),
  ),
  {
    family: 'Groq',
    provider: /^groq/,
    rules: {
      reasoning: ['own-only', 'vercel/ai#8057'],
      mediaTypes: [IMAGES, `${converter('groq')}, throws on any other file`],
    },
  },
  {
    family: 'xAI',
    provider: /^xai/,
    rules: { mediaTypes: [IMAGES, `${converter('xai')}, throws on any other file`] },
  },
  {
    family: 'DeepSeek',
    provider: /^deepseek\.chat/,
    rules: {
      reasoning: ['with-every-call', 'anomalyco/opencode#17523'],
      mediaTypes: [IMAGES, `${converter('deepseek')}, drops any other file`],
    },
  },
  { family: 'Claude', modelId: /claude/i, rules: CLAUDE },
  {
    family: "Anthropic's Messages API, on any host",
    provider: /anthropic/,
    rules: {
      ...CLAUDE,
      alternatesRoles: [false, `${converter('anthropic')}, joins messages of one role`],
      mediaTypesInResults: [['*/*'], converter('anthropic')],
    },
  },
  {
    family: 'Anthropic',
    provider: /^anthropic/,
    rules: { maxImageChars: [10 * MIB, VISION] },
  },
  {
    family: 'Bedrock Converse',
    provider: /^amazon-bedrock/,
    rules: {
      callIds: [64, PI_BEDROCK],
      reasoning: ['own-only', PI_BEDROCK],
      takesBlankText: [false, `${converter('amazon-bedrock')}, keeps blank text beside reasoning`],
      alternatesRoles: [false, `${converter('amazon-bedrock')}, joins messages of one role`],
      takesCallsWithoutTools: [false, '@ai-sdk/amazon-bedrock removes them from the prompt'],
      filesNeedText: [true, 'its error "A text block must be included when using documents"'],
      cacheMarker: [undefined, PYDANTIC_BEDROCK],
    },
  },
  {
    family: 'Claude on Bedrock',
    provider: /^amazon-bedrock/,
    modelId: /claude/i,
    rules: {
      reasoning: ['unless-foreign', PI_BEDROCK],
      afterResults: ['text-and-images', PYDANTIC_BEDROCK],
      mediaTypesInResults: [IMAGES, PYDANTIC_BEDROCK],
    },
  },
  {
    family: 'Claude on Bedrock, with a package that puts documents in results',
    provider: /^amazon-bedrock/,
    modelId: /claude/i,
    spec: 'v4',
    rules: { mediaTypesInResults: [IMAGES_AND_PDF, `${PYDANTIC_BEDROCK}; ${converter('amazon-bedrock')}`] },
  },
  {
    family: 'Claude on Bedrock, since 3.5 Haiku',
    provider: /^amazon-bedrock/,
    modelId: /claude-(?!v2|instant|3-(5-sonnet|haiku|sonnet|opus))/i,
    rules: { cacheMarker: ['bedrock', PI_BEDROCK] },
  },
  {
    family: 'Nova on Bedrock',
    provider: /^amazon-bedrock/,
    modelId: /amazon\.nova-(micro|lite|pro|premier)/,
    rules: {
      cacheMarker: ['bedrock-first-message', 'LibreChat-AI/agents#253; refused later on: earendil-works/pi#2053'],
    },
  },
  {
    family: 'Llama on Bedrock',
    provider: /^amazon-bedrock/,
    modelId: /llama/i,
    rules: { afterResults: ['nothing', PYDANTIC_BEDROCK] },
  },
  {
    // The id decides, since these packages are also pointed at servers that only imitate OpenAI's.
    family: "OpenAI's models since GPT-4o",
    provider: /^(openai|azure)\.(chat|responses)$|^(openrouter|gateway)/,
    modelId:
      /^(openai\/|ft:)?(gpt-(4o(?!-2024-05)|4\.1|[5-9])|o1(?!-mini|-preview)|o[3-9])(?!.*(audio|realtime|search|chat))/,
    rules: { responseFormat: ['with-any-tools', formats('openai')] },
  },
  {
    family: 'Claude since 4.5',
    provider: /^anthropic/,
    modelId: /claude-[a-z]+-(4-[5-9]|[5-9])\b/,
    rules: CLAUDE_FORMAT,
  },
  {
    family: 'Claude 4.5 and 4.6 on Bedrock',
    provider: /^amazon-bedrock/,
    modelId: /claude-(sonnet-4-5|opus-4-[56])\b/,
    spec: 'v4',
    rules: CLAUDE_FORMAT,
  },
  {
    family: "Gemini's text models, by its own API",
    provider: /^google/,
    modelId: /gemini-[2-9](?!.*(image|tts|audio))/,
    rules: {
      responseFormat: ['without-tools', formats('google')],
      maxOptionalProperties: [Infinity, formats('google')],
    },
  },
  {
    family: "Gemini's text models since 3, by its own API",
    provider: /^google/,
    modelId: /gemini-[3-9](?!.*(image|tts|audio))/,
    rules: { responseFormat: ['with-functions', '@ai-sdk/google, its capability with-response-schema'] },
  },
  {
    family: 'Mistral, by its own API',
    provider: /^mistral/,
    rules: {
      responseFormat: ['without-tools', formats('mistral')],
      maxOptionalProperties: [Infinity, `${formats('mistral')}, which is not strict`],
    },
  },
  {
    family: 'gpt-oss on Groq',
    provider: /^groq/,
    modelId: /gpt-oss/,
    rules: { responseFormat: ['without-tools', formats('groq')] },
  },
  {
    family: 'Grok since 4',
    provider: /^xai/,
    modelId: /^grok-[4-9]/,
    rules: { responseFormat: ['with-functions', formats('xai')] },
  },
];
