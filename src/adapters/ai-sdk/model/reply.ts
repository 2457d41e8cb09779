import type { LanguageModelV3Content, LanguageModelV3ToolCall } from '@ai-sdk/provider';
import type { Json, ModelReply, Part } from '../../../index.js';
import { isBlank } from '../../../support/text.js';
import { base64Of } from '../base64.js';
import type { AssistantPart, Label, OpaqueData } from '../stored.js';
import type { Dialect } from './dialect.js';
import { toFinish } from './finish.js';
import type { Generated } from './stream.js';

/** Spec v4 adds two kinds of part, which go back much as they came. */
type Content = (
  | LanguageModelV3Content
  | { type: 'custom'; kind: string }
  | { type: 'reasoning-file'; data: unknown }
) & {
  providerMetadata?: object;
};

type OpaquePart = Extract<Part, { type: 'opaque' }>;

/** `prefix` is given for a model that signs its reasoning against one. */
export function toReply(generated: Generated, dialect: Dialect, prefix: string | undefined): ModelReply {
  const { content, finishReason, providerMetadata } = generated;
  const { provider, author } = dialect;
  const finish = toFinish(finishReason, dialect);
  const parts = content.flatMap((part) => {
    if (part.type === 'tool-call' && part.providerExecuted) {
      const about = content.filter(
        (other) => other !== part && 'toolCallId' in other && other.toolCallId === part.toolCallId,
      );
      const request = about.find((other) => other.type === 'tool-approval-request');
      if (request) return toHostedCall(part, { author, approvalId: request.approvalId, asked: part.input });
      // The token limit may have cut its input short, and the provider would run it when it came back.
      if (finish === 'length' && about.length === 0) return [];
    }
    return toPart(part, provider, part.type === 'reasoning' ? { author, prefix } : { author }) ?? [];
  });

  // These say nothing themselves, and must not make an empty reply look as if it did.
  if (parts.some((part) => (part.type === 'text' ? !isBlank(part.text) : part.type !== 'reasoning'))) {
    for (const source of content) if (source.type === 'source') parts.push(opaque({ provider, source }));
    const container = providerMetadata?.anthropic?.container as OpaqueData['container'];
    if (container) parts.push(opaque({ provider, container }));
  }
  return { content: parts, finish };
}

/** A call that the provider runs once it is approved. The loop sees it as a call, so that it can ask. */
function toHostedCall({ toolCallId: id, toolName: name, input }: LanguageModelV3ToolCall, label: Label): Part {
  return { type: 'tool-call', id, name, input, providerData: { loopwright: label } as Json };
}

function toPart(part: Content, provider: string, label: Label): Part | undefined {
  const isLabelled = part.providerMetadata || (part.type === 'reasoning' && !isBlank(part.text));
  const providerData = isLabelled ? ({ ...part.providerMetadata, loopwright: label } as Json) : undefined;
  const opaquePart = (fields: object): OpaquePart =>
    opaque({ provider, part: { ...fields, providerOptions: part.providerMetadata } as AssistantPart });
  const opaqueToolUse = (fields: object): Part => ({ ...opaquePart(fields), toolUse: true });
  switch (part.type) {
    case 'text':
    case 'reasoning':
      return { type: part.type, text: part.text, providerData };
    case 'tool-call': {
      const { type, toolCallId, toolName, input, providerExecuted } = part;
      if (!providerExecuted) return { type, id: toolCallId, name: toolName, input, providerData };
      return opaqueToolUse({ type, toolCallId, toolName, input: parseInput(input), providerExecuted });
    }
    case 'tool-result': {
      const { type, toolCallId, toolName, result: value, isError, preliminary } = part;
      if (preliminary) return undefined;
      const output = { type: isError ? 'error-json' : typeof value === 'string' ? 'text' : 'json', value };
      return opaqueToolUse({ type, toolCallId, toolName, output });
    }
    case 'file': {
      const data = base64Of(part.data);
      return data === undefined ? undefined : { type: 'file', mediaType: part.mediaType, data, providerData };
    }
    case 'reasoning-file': {
      const data = base64Of(part.data);
      return data === undefined
        ? undefined
        : opaquePart({ ...part, providerMetadata: undefined, data: { type: 'data', data } });
    }
    case 'custom':
      // This one only repeats the usage. Kept, it would make an empty reply look as if it said something.
      return part.kind === 'anthropic.message_start' ? undefined : opaquePart({ type: 'custom', kind: part.kind });
    default:
      return undefined;
  }
}

function opaque(carried: OpaqueData): OpaquePart {
  return { type: 'opaque', providerData: carried as unknown as Json };
}

function parseInput(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    return {};
  }
}
