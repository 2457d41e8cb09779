import type { ToolCallPart } from '../model/message.js';
import { canonicalJson, type JsonObject } from '../support/json.js';
import { type Tool, tool } from './tool.js';

/**
 * The loop's stand-in for a tool that the provider runs itself once it is approved, or `undefined` for any other call.
 * It only asks. The adapter passes its result on as the answer.
 */
export function hostedTool({ providerData }: ToolCallPart): Tool<unknown> | undefined {
  const asked: unknown = Object(providerData).loopwright?.asked;
  if (typeof asked !== 'string') return undefined;
  return tool<unknown>({
    input: { type: 'object' },
    needsApproval: true,
    execute: (given) => {
      const input = given as JsonObject;
      if (canonicalJson(input) === canonicalJson(JSON.parse(asked.trim() || '{}'))) return { approved: true };
      throw new Error(
        `The provider cannot run this call with other arguments. These were approved: ${canonicalJson(input)}`,
      );
    },
  });
}
