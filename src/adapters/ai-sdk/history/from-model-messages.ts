import * as z from 'zod/mini';
import type { Message } from '../../../index.js';
import { checkOptions } from '../../../support/options.js';
import { HistoryBuilder, role, someParts } from './history-builder.js';

const historySchema = z.array(z.object({ role, content: z.union([z.string(), someParts]) }));

/**
 * Converts the AI SDK's `ModelMessage`s, which `generateText` takes, into a history for `importChat` or the `messages`
 * option of `loop.run`.
 *
 * - Reasoning signatures and other provider data are kept.
 * - A call with no result becomes `unknown`, or `skipped` if it waited for approval. It never runs.
 * - A repeated call id is replaced.
 * - A system message is refused, since it belongs in the loop's `system`.
 * - A file that is only a link is refused. Download it first.
 * - The calls that a provider ran itself stay in the history. They are not sent again, because the SDK does not record
 *   which provider made them.
 */
export function fromModelMessages(
  messages: readonly { readonly role: string; readonly content: unknown }[],
): Message[] {
  const history = new HistoryBuilder('fromModelMessages');
  for (const [index, { role, content }] of checkOptions(history.owner, historySchema, messages).entries())
    history.add(index, role, typeof content === 'string' ? [{ type: 'text', text: content }] : content);
  return history.finish();
}
