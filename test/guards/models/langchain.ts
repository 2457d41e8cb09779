import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import { AIMessage, type BaseMessage } from '@langchain/core/messages';
import type { ChatResult } from '@langchain/core/outputs';
import { MODEL_ID, type Script, TOKENS } from './script.ts';

export class ChatModel extends BaseChatModel {
  readonly #script: Script;

  constructor(script: Script) {
    super({});
    this.#script = script;
  }

  _llmType(): string {
    return MODEL_ID;
  }

  override bindTools(): this {
    return this;
  }

  async _generate(messages: BaseMessage[]): Promise<ChatResult> {
    const said = messages.flatMap((message) => (message.type === 'human' ? message.text : []));
    const { call, text, measured = true } = await this.#script(said, messages);
    const { input, cached, output } = TOKENS;
    const usage = {
      input_tokens: input,
      output_tokens: output,
      total_tokens: input + output,
      input_token_details: { cache_read: cached },
    };
    const message = new AIMessage({
      content: text,
      tool_calls: call ? [{ type: 'tool_call', id: call.id, name: call.name, args: call.input }] : [],
      usage_metadata: measured ? usage : undefined,
      response_metadata: { model_name: MODEL_ID },
    });
    return { generations: [{ text, message }] };
  }
}
