/** What a provider requires of a request, where its AI SDK package leaves that to the caller. */
export interface Rules {
  /** A number is the most characters, of letters, digits, `_` and `-`. */
  readonly callIds: 'any' | 'nine-alphanumerics' | number;
  readonly namesStartWithLetter: boolean;
  /**
   * Which reasoning goes back: all that is not known to be another model's, only what is known to be this model's,
   * or some with every call, whoever wrote it.
   */
  readonly reasoning: 'unless-foreign' | 'own-only' | 'with-every-call';
  /** Models that read each other's reasoning have one name here. */
  readonly reasoningGroup: string | undefined;
  /** Reasoning is signed against the system prompt, the tools and all earlier messages. */
  readonly signsPrefix: boolean;
  /** What stands in for a signature on a call that another model made. */
  readonly placeholderSignature: string | undefined;
  readonly takesBlankText: boolean;
  /** Two messages in a row may not have the same role. */
  readonly alternatesRoles: boolean;
  /** What a user message may hold if it comes straight after tool results. */
  readonly afterResults: 'anything' | 'text-and-images' | 'nothing';
  /** A prompt may end with the model's own unfinished reply. */
  readonly continuesReply: boolean;
  /** Calls and results can be sent while no tool may be called. */
  readonly takesCallsWithoutTools: boolean;
  readonly mediaTypes: readonly string[];
  /** The types that a tool result can hold. Other files follow in a user message. */
  readonly mediaTypesInResults: readonly string[];
  readonly takesFilesInReplies: boolean;
  readonly filesNeedText: boolean;
  /** In base64. */
  readonly maxImageChars: number;
  /** The kind of marker without which nothing is cached. */
  readonly cacheMarker: 'anthropic' | 'bedrock' | 'bedrock-first-message' | undefined;
  /** Left to itself, the server stores each item, and the package then sends references, which expire. */
  readonly storesItems: boolean;
  /** Left to itself, the server makes a schema strict, and so each optional argument required. */
  readonly strictByDefault: boolean;
  /** A finish reason is given only for a reply that is incomplete. */
  readonly reasonMeansIncomplete: boolean;
}

/** The rules of one family. It applies to a model that matches every pattern that it has. */
export interface Profile {
  readonly family: string;
  readonly provider?: RegExp;
  readonly modelId?: RegExp;
  readonly spec?: 'v4';
  readonly rules: { readonly [Name in keyof Rules]?: readonly [value: Rules[Name], source: string] };
}

const MIB = 2 ** 20;
const IMAGES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];
const IMAGES_AND_PDF = [...IMAGES, 'application/pdf'];

const PYDANTIC_BEDROCK = 'pydantic-ai, providers/bedrock.py';
const PI_BEDROCK = '@earendil-works/pi-ai, providers/amazon-bedrock.js';
const GEMINI_SIGNATURES = 'ai.google.dev/gemini-api/docs/thought-signatures';
const CLAUDE_THINKING = 'platform.claude.com/docs/build-with-claude/preserved-thinking';
const VISION = 'platform.claude.com/docs/en/build-with-claude/vision';
const converter = (name: string): string => `@ai-sdk/${name}, its conversion of a prompt`;

/** For local servers, and any other that no profile matches. */
export const DEFAULT_RULES: Rules = {
  callIds: 'any',
  namesStartWithLetter: false,
  reasoning: 'unless-foreign',
  reasoningGroup: undefined,
  signsPrefix: false,
  placeholderSignature: undefined,
  takesBlankText: true,
  // The chat templates of Gemma and Mistral raise an error otherwise: suitenumerique/conversations#197.
  alternatesRoles: true,
  afterResults: 'anything',
  continuesReply: false,
  takesCallsWithoutTools: true,
  mediaTypes: IMAGES_AND_PDF,
  // @ai-sdk/openai-compatible would send a result's files as base64 text, and ignores those of a reply.
  mediaTypesInResults: [],
  takesFilesInReplies: false,
  filesNeedText: false,
  maxImageChars: Infinity,
  cacheMarker: undefined,
  storesItems: false,
  strictByDefault: false,
  reasonMeansIncomplete: false,
};

const CLAUDE: Profile['rules'] = {
  callIds: [64, 'openclaw/openclaw#12277'],
  reasoningGroup: ['claude', CLAUDE_THINKING],
  signsPrefix: [true, CLAUDE_THINKING],
  takesBlankText: [false, 'anomalyco/opencode#31259'],
  continuesReply: [true, 'platform.claude.com/docs/build-with-claude/handling-stop-reasons'],
  maxImageChars: [5 * MIB, VISION],
  cacheMarker: ['anthropic', '@ai-sdk/anthropic and @openrouter/ai-sdk-provider both read anthropic.cacheControl'],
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
];
