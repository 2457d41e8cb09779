import type { ToolCallPart } from '../model/message.js';
import { canonicalJson, type JsonObject } from '../support/json.js';
import { type Tool, tool } from './tool.js';

/**
 * The loop's stand-in for a tool that the provider runs itself once it is approved, or `undefined` for any other call.
 * It only asks. The adapter passes its result on as the answer.
 */
export function hostedTool({ input: asked, providerData }: ToolCallPart): Tool<JsonObject> | undefined {
  if (typeof Object(providerData).loopwright?.approvalId !== 'string') return undefined;
  return tool<JsonObject>({
    input: { type: 'object' },
    needsApproval: true,
    execute: (input) => {
      if (canonicalJson(input) === canonicalJson(asked)) return { approved: true };
      throw new Error(
        `The provider cannot run this call with other arguments. These were approved: ${canonicalJson(input)}`,
      );
    },
  });
}
