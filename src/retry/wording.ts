/** What an error's words can mean. */
export type Meaning =
  | 'overflow'
  | 'spent-credit'
  | 'bad-generation'
  | 'unreadable-file'
  | 'about-files'
  | 'about-tools'
  | 'network'
  | 'bug';

/**
 * The words by which errors are told apart, where their senders give no code. Each row names who writes them.
 * Many of the overflows are collected in `@earendil-works/pi-ai`, in utils/overflow.js.
 */
const WORDING: readonly (readonly [Meaning, RegExp, source: string])[] = [
  ['overflow', /prompt (is )?too long|exceed context limit/i, 'Anthropic, Ollama, Z.AI'],
  ['overflow', /maximum context length/i, 'OpenAI, DeepSeek, Mistral, OpenRouter, vLLM'],
  [
    'overflow',
    /(exceed(s|ed)?|(longer|greater|larger) than) (the )?(\S+ ){0,2}context (window|length|size)/i,
    'OpenAI, llama.cpp, Ollama, LM Studio, SGLang, Together',
  ],
  ['overflow', /context[ _]?(window|length|size)[ _]?(has been )?exceed/i, 'LiteLLM, MiniMax, llama.cpp'],
  ['overflow', /input token count.{0,40} exceeds the maximum/i, 'Gemini'],
  ['overflow', /input is too long for requested model/i, 'Bedrock'],
  ['overflow', /maximum prompt length is \d/i, 'xAI'],
  ['overflow', /reduce the length of the messages/i, 'Groq'],
  ['overflow', /too many (input )?tokens(?!,? (please wait|per ))/i, 'Cohere; Bedrock says it of a rate limit too'],
  ['overflow', /tokens in request more than max tokens|prompt exceeds max length/i, 'Z.AI'],
  ['overflow', /exceeds (the )?maximum allowed (input )?length/i, 'Poolside'],
  ['overflow', /prompt token count of \d+ exceeds the limit/i, 'GitHub Copilot'],
  ['overflow', /exceeded model token limit/i, 'Kimi'],
  ['overflow', /tokens, but the configured context size/i, 'DS4'],
  ['overflow', /range of input length should be/i, 'DashScope'],
  ['overflow', /longer than the maximum model length/i, 'vLLM'],
  [
    'overflow',
    /`inputs` tokens \+ `max_new_tokens` must be|`inputs` must have less than/i,
    'Text Generation Inference',
  ],

  ['spent-credit', /credit balance is too low|reached your specified (\w+ )?API usage limits/i, 'Anthropic, as a 400'],
  ['spent-credit', /, limit: 0(?![\d.])/, 'Gemini, of a quota that never resets'],
  ['spent-credit', /credits are depleted|used all available credits/i, 'Gemini, xAI'],
  ['spent-credit', /(exceeded|reached) (its|your) (\w+ )?spend(ing)? (cap|limit)/i, 'Gemini, xAI'],
  ['spent-credit', /insufficient (account )?(balance|credits?|funds)/i, 'DeepSeek, OpenRouter, Z.AI, Vercel'],
  ['spent-credit', /budget has been exceeded/i, 'LiteLLM'],

  ['bad-generation', /produced invalid sequence as part of ToolUse/i, 'Bedrock'],
  ['bad-generation', /tool call validation failed|failed to call a function/i, 'Groq, in a stream'],

  ['unreadable-file', /(image|audio) input is not supported|unsupported content\[\]\.type/i, 'llama.cpp'],
  // A word of its own, and not a piece of a name such as `gpt-image-1`.
  ['about-files', /(?<![\w-])(images?|image_url|PDFs?)(?![\w-])|\.document\.source\b/i, 'Anthropic, OpenAI, Gemini'],
  // A tool or one of its arguments may be called `image`.
  ['about-tools', /\btools[.[]\d|\bschema for function\b/i, 'Anthropic, OpenAI'],

  ['network', /fetch failed|^terminated$/i, "Node's fetch"],
  ['network', /failed to fetch|network ?error|load failed|network request failed/i, "the browsers' fetch"],
  ['network', /connection|socket|stream|error sending request/i, "Deno's and Bun's fetch, and streams"],
  [
    'bug',
    /is not (a function|a constructor|iterable)|^Cannot (read|set|destructure) propert/,
    'V8, which may quote a name such as `stream`',
  ],
];

export function says(texts: readonly string[], meaning: Meaning): boolean {
  return WORDING.some(([means, pattern]) => means === meaning && texts.some((text) => pattern.test(text)));
}
