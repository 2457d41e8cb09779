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
  /**
   * Beside which tools an answer's schema can be the response format. Elsewhere the server refuses it, its grammar
   * leaves no room for a call, or the package stands in for it with a forced call.
   */
  readonly responseFormat: 'never' | 'without-tools' | 'with-functions' | 'with-any-tools';
  /** How many optional properties a response format may have. */
  readonly maxOptionalProperties: number;
}

export const IMAGES: readonly string[] = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];
export const IMAGES_AND_PDF: readonly string[] = [...IMAGES, 'application/pdf'];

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
  responseFormat: 'never',
  // Most packages ask for OpenAI's strict mode, in which every property is required.
  maxOptionalProperties: 0,
};
