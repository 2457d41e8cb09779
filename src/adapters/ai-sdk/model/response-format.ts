import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';
import { classifyError, describeError, type JsonObject } from '../../../index.js';
import type { Dialect } from './dialect.js';
import { strictSchema } from './strict-schema.js';

/** Sends an answer's schema as the response format, where that does no harm. The system prompt has it in any case. */
export class ResponseFormats {
  readonly #dialect: Dialect;
  readonly #warn: (message: string) => void;
  /** What is sent for each of the loops' schemas: `undefined` if it has no strict form, or the server refused it. */
  readonly #schemas = new WeakMap<JsonObject, JsonObject | undefined>();

  constructor(dialect: Dialect, warn: (message: string) => void) {
    this.#dialect = dialect;
    this.#warn = warn;
  }

  /** No profile knows every proxy and every limit, so a request that is refused with a format is tried without. */
  async send<Reply>(
    options: LanguageModelV3CallOptions,
    output: JsonObject | undefined,
    generate: (options: LanguageModelV3CallOptions) => Promise<Reply>,
  ): Promise<Reply> {
    const schema = output && this.#fits(options) && this.#schemaFor(output);
    if (!schema) return generate(options);
    try {
      return await generate({ ...options, responseFormat: { type: 'json', schema } });
    } catch (error) {
      if (!isBadRequest(error)) throw error;
      const reply = await generate(options);
      this.#schemas.set(output, undefined);
      this.#warn(
        `the output schema was refused as a response format, so only the prompt has it: ${describeError(error)}`,
      );
      return reply;
    }
  }

  #fits({ tools = [], toolChoice }: LanguageModelV3CallOptions): boolean {
    // The reply is to be a call, and Gemini takes no format then.
    if (toolChoice?.type === 'required' || toolChoice?.type === 'tool') return false;
    switch (this.#dialect.responseFormat) {
      case 'never':
        return false;
      case 'without-tools':
        return tools.length === 0;
      case 'with-functions':
        return tools.every(({ type }) => type === 'function');
      case 'with-any-tools':
        return true;
    }
  }

  #schemaFor(output: JsonObject): JsonObject | undefined {
    if (!this.#schemas.has(output))
      this.#schemas.set(output, strictSchema(output, this.#dialect.maxOptionalProperties));
    return this.#schemas.get(output);
  }
}

function isBadRequest(error: unknown): boolean {
  const { kind } = classifyError(error);
  return [400, 422].includes(Object(error).statusCode) && kind !== 'context-overflow' && kind !== 'quota';
}
