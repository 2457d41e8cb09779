import * as z from 'zod/mini';
import type { Message } from '../../../index.js';
import { checkOptions } from '../../../support/options.js';
import type { Fields } from './content.js';
import { HistoryBuilder, role, someParts } from './from-model-messages.js';

const chatSchema = z.array(z.object({ role, parts: someParts }));

/** The `UIMessage`s that `useChat` keeps, as a history that a loop can go on from. Data parts are left out. */
export function fromUIMessages(messages: readonly { readonly role: string; readonly parts: unknown }[]): Message[] {
  const history = new HistoryBuilder('fromUIMessages');
  for (const [index, { role, parts }] of checkOptions(history.owner, chatSchema, messages).entries()) {
    let content: Fields[] = [];
    let outcomes: Fields[] = [];
    for (const part of [...parts, { type: 'step-start' }] as (Fields & { type: string })[]) {
      if (part.type === 'step-start' || part.type === 'steering-message') {
        history.add(index, role, content);
        history.add(index, 'tool', outcomes);
        if (Array.isArray(part.parts)) history.add(index, 'user', part.parts.map(toModelPart));
        [content, outcomes] = [[], []];
      } else if ('toolCallId' in part) {
        // A subagent's call is shown only to ask about it. The model of this chat never made it.
        if (Object(part.callProviderMetadata).loopwright?.subagent) continue;
        const [call, ...rest] = toExchange(part);
        content.push(call);
        (part.providerExecuted ? content : outcomes).push(...rest);
      } else if (!part.type.startsWith('data-')) content.push(toModelPart(part));
    }
  }
  return history.finish();
}

function toModelPart({ providerMetadata, ...part }: Fields): Fields {
  const [, sourceType] = /^source-(.*)/.exec(String(part.type)) ?? [];
  if (!sourceType) return { ...part, providerOptions: providerMetadata };
  const { sourceId: id, ...source } = part;
  return { ...source, type: 'source', sourceType, id };
}

/** A tool part as a call, and what is known of its outcome. */
function toExchange(part: Fields & { type: string }): [Fields, ...Fields[]] {
  const { toolCallId, input, state, providerExecuted, callProviderMetadata: providerOptions } = part;
  const names = { toolCallId, toolName: part.toolName ?? part.type.slice('tool-'.length) };
  const call = { type: 'tool-call', ...names, input, providerExecuted, providerOptions };
  const result = (type: string, value: unknown): Fields => ({
    type: 'tool-result',
    ...names,
    output: type === 'execution-denied' ? { type, reason: value } : { type, value },
    providerOptions: part.resultProviderMetadata ?? providerOptions,
  });
  const { id: approvalId, approved, reason } = Object(part.approval) as Fields;

  if (state === 'output-available' && !part.preliminary)
    return [call, result(typeof part.output === 'string' ? 'text' : 'json', part.output)];
  if (state === 'output-error') return [call, result(providerExecuted ? 'error-json' : 'error-text', part.errorText)];
  if (providerExecuted) return [call];
  if (state === 'output-denied' || approved === false) return [call, result('execution-denied', reason)];
  return state === 'approval-requested' ? [call, { type: 'tool-approval-request', approvalId, toolCallId }] : [call];
}
