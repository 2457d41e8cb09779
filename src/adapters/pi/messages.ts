import type { BilledUsage, GuardCall, GuardReply } from '../../index.js';
import { textIn } from '../../stop/guard-adapter.js';

interface PiUsage {
  /** Without the tokens read from and written to a cache. */
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  readonly cacheWrite1h?: number;
  readonly cost: { readonly total: number; readonly totalFromProvider?: boolean };
}

/** What is read of pi's `AssistantMessage`. */
export interface Reply {
  readonly content: readonly {
    readonly type: string;
    readonly id: string;
    readonly name: string;
    readonly arguments: unknown;
  }[];
  readonly model: string;
  readonly provider: string;
  readonly usage: PiUsage;
  readonly stopReason: string;
}

/** What is read of pi's `ToolResultMessage`. */
export interface Result {
  readonly toolCallId: string;
  readonly content: readonly { readonly type: string }[];
  readonly isError: boolean;
  readonly usage?: PiUsage;
}

export function readReply(reply: Reply, user: string): GuardReply {
  const usage = readUsage(reply.usage, reply.provider);
  return { text: textIn(reply.content), calls: readCalls(reply), usage, modelId: reply.model || undefined, user };
}

export function readCalls({ content }: Reply, results: readonly Result[] = []): GuardCall[] {
  return content
    .filter(({ type }) => type === 'toolCall')
    .map(({ id, name, arguments: input }) => {
      const { content: parts = [], isError } = results.find(({ toolCallId }) => toolCallId === id) ?? {};
      const output = parts.every(({ type }) => type === 'text') ? textIn(parts) : parts;
      return { callId: id, name, input, output, status: isError ? 'error' : 'ok' };
    });
}

/** pi writes 0 for a count that the provider left out, and for the cost of a model that has no price in its catalog. */
export function readUsage(
  { input, output, cacheRead, cacheWrite, cacheWrite1h, cost }: PiUsage,
  provider?: string,
): BilledUsage {
  const inputTokens = input + cacheRead + cacheWrite;
  const costUsd = cost.total > 0 || cost.totalFromProvider ? cost.total : undefined;
  if (inputTokens + output === 0) return { costUsd };
  return {
    inputTokens,
    outputTokens: output,
    cachedInputTokens: cacheRead,
    cacheWriteTokens: cacheWrite,
    cacheWrite1hTokens: cacheWrite1h,
    costUsd,
    provider,
  };
}
