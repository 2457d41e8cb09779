import type { Message, MessagePart, ToolMessage } from '../../../index.js';
import { historyProblem } from '../../../model/history.js';
import { asText } from '../../../support/json.js';
import { misuse } from '../../../support/options.js';
import { isBlank } from '../../../support/text.js';
import { carriedBy, optionsOf } from '../stored.js';
import { withLabel } from './content.js';
import { isOpening } from './from-model-messages.js';
import type { ModelMessage, ModelPart, ModelResult, ToolOutput } from './types.js';

/** A history as the AI SDK's `ModelMessage`s, for `generateText` and its kin. */
export function toModelMessages(messages: readonly Message[]): ModelMessage[] {
  const converted: ModelMessage[] = [];
  for (const message of checkHistory('toModelMessages', messages)) {
    const last = converted.at(-1);
    if (message.role !== 'tool') {
      const content = message.content.flatMap(toModelPart);
      if (content.length > 0) converted.push({ role: message.role, content } as ModelMessage);
    } else if (last?.role === 'tool') last.content.push(toResult(message));
    else converted.push({ role: 'tool', content: [toResult(message)] });
  }
  return converted;
}

/** A copy that is not frozen, and lacks the stand-in for a first message. */
export function checkHistory(owner: string, messages: readonly Message[]): Message[] {
  const problem = Array.isArray(messages) ? historyProblem(messages) : 'expected a list of messages';
  if (problem) throw misuse(owner, problem);
  return structuredClone(messages.filter((message) => !isOpening(message)));
}

export function toModelPart(part: MessagePart): ModelPart | [] {
  const providerOptions = optionsOf(part.providerData);
  const carried = providerOptions && { providerOptions };
  if (part.type === 'opaque') {
    const { part: own, provider = null } = carriedBy(part);
    return own ? ({ ...own, providerOptions: withLabel(own.providerOptions, { provider }) } as ModelPart) : [];
  }
  if (part.type === 'tool-call')
    return { type: part.type, toolCallId: part.id, toolName: part.name, input: part.input, ...carried } as ModelPart;
  const { providerData: _, ...fields } = part;
  const filename = providerOptions?.loopwright?.filename;
  return { ...fields, ...(filename !== undefined && { filename }), ...carried } as ModelPart;
}

function toResult(message: ToolMessage): ModelResult {
  const { callId: toolCallId, name: toolName, status } = message;
  const result: ModelResult = { type: 'tool-result', toolCallId, toolName, output: toOutput(message) };
  // The AI SDK has no word for these two, and shows both as errors.
  return status === 'unknown' || status === 'skipped'
    ? { ...result, providerOptions: { loopwright: { status } } }
    : result;
}

function toOutput({ status, output, files }: ToolMessage): ToolOutput {
  if (status === 'denied') return { type: 'execution-denied', reason: asText(output) };
  if (status === 'ok' && files?.length) {
    const text = asText(output);
    const parts = files.map(({ mediaType, data }) => ({ type: 'file-data', mediaType, data }) as const);
    return { type: 'content', value: isBlank(text) ? parts : [{ type: 'text', text }, ...parts] };
  }
  const kind = typeof output === 'string' ? 'text' : 'json';
  return { type: status === 'ok' ? kind : `error-${kind}`, value: output } as ToolOutput;
}
