import type { Finish } from './model.js';
import { endsInFence } from './reply-text.js';

/** How model families open a call in their raw output. It shows in a reply when the server fails to parse the call. */
const CALL_MARKUP = new RegExp(
  [
    /<(\w+:)?(tool_calls?|tool_use|function_calls?)>/, // Hermes, Qwen, GLM, MiniMax
    /<function[= ]|<invoke name=/, // Llama, Qwen Coder
    /\[TOOL_(CALLS|REQUEST)\]/, // Mistral, LM Studio
    /<\|(python_tag|tool_call\w*)\|?>/, // Llama, Kimi, Gemma
    /<｜(tool▁call|DSML｜)/, // DeepSeek
    /<\|channel\|>\w+ to=/, // gpt-oss
  ]
    .map(({ source }) => source)
    .join('|'),
);

/** Whether a reply without calls was meant to make one, and so is not an answer. */
export function isFailedCall(
  reply: { readonly text: string; readonly finish: Finish },
  toolNames: readonly string[],
): boolean {
  if (toolNames.length === 0) return false;
  const text = reply.text.trim();
  return reply.finish === 'tool-calls' || endsInMarkup(text, toolNames) || isCallAsJson(text, toolNames);
}

/** An answer that explains such markup quotes it as code, or goes on after it. */
function endsInMarkup(text: string, toolNames: readonly string[]): boolean {
  const at = text.search(CALL_MARKUP);
  if (at < 0) return false;
  const [before, markup] = [text.slice(0, at), text.slice(at)];
  if (before.endsWith('`') || endsInFence(before.split(/\r\n?|\n/))) return false;
  const endsAsMarkup = /[>}\])]$/.test(markup);
  const namesTool = toolNames.some((name) => markup.includes(name));
  return at === 0 ? endsAsMarkup || namesTool : endsAsMarkup && namesTool;
}

/** Such as `{"name": "save", "arguments": {}}`, alone, in a list or in a fence. */
function isCallAsJson(text: string, toolNames: readonly string[]): boolean {
  const json = text.replace(/^```\w*([\s\S]*)```$/, '$1').trim();
  if (!/^[[{]/.test(json)) return false;
  try {
    const [first] = [JSON.parse(json)].flat();
    const { name, arguments: input, parameters, description } = Object(Object(first).function ?? first);
    // A tool's definition has a name and parameters too.
    return toolNames.includes(name) && (input ?? parameters) !== undefined && description === undefined;
  } catch {
    return false;
  }
}
