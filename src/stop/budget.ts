import { gapIn, type Usage } from '../model/usage.js';
import { printable } from '../support/text.js';
import type { Stop } from './monitor.js';

/** Limits on usage. */
export interface Budget {
  readonly costUsd?: number | undefined;
  readonly totalTokens?: number | undefined;
}

/** The tightest budget that some conditions set, or `undefined` if they set none. */
export function budgetOf(conditions: readonly { readonly budget?: Budget | undefined }[]): Budget | undefined {
  const limits = (['costUsd', 'totalTokens'] as const)
    .map((key) => [key, Math.min(...conditions.map(({ budget }) => budget?.[key] ?? Infinity))] as const)
    .filter(([, limit]) => limit < Infinity);
  return limits.length > 0 ? Object.fromEntries(limits) : undefined;
}

/** Why nothing more may be spent, if that is so. Usage that cannot be measured counts as too much. */
export function overBudget({ costUsd = Infinity, totalTokens = Infinity }: Budget, usage: Usage): Stop | undefined {
  const cost = costUsd < Infinity && costProblem(costUsd, usage);
  if (cost) return { reason: 'max_cost', detail: cost };
  const tokens = totalTokens < Infinity && tokenProblem(totalTokens, usage);
  return tokens ? { reason: 'max_tokens', detail: tokens } : undefined;
}

function tokenProblem(limit: number, usage: Usage): string | false {
  if (usage.totalTokens >= limit) return `Used ${usage.totalTokens} of ${limit} tokens`;
  return (
    usage.unmeasuredReplies > 0 && `A reply reported no token usage, so it cannot be measured. ${countsAdvice(usage)}`
  );
}

function costProblem(limitUsd: number, usage: Usage): string | false {
  // Ten costs of 0.1 sum to just under 1, which must not buy an eleventh call.
  const spentUsd = Math.round(usage.costUsd * 1e10) / 1e10;
  if (spentUsd >= limitUsd) return `Spent $${spentUsd} of $${limitUsd}`;
  if (usage.unpricedReplies === 0) return false;
  return usage.unmeasuredReplies > 0
    ? `A reply reported neither its cost nor its token usage, so it cannot be measured. ${countsAdvice(usage)}`
    : `A reply's cost cannot be measured: it reported none, and has no price. ${priceAdvice(usage)}`;
}

function countsAdvice(usage: Usage): string {
  const keys = unknownKeysOf(usage);
  if (keys) return `Its usage has ${keys}: name the counts inputTokens and outputTokens`;
  return 'Have the model return usage: { inputTokens, outputTokens }. With @ai-sdk/openai-compatible, set includeUsage';
}

function priceAdvice(usage: Usage): string {
  const modelId = gapIn(usage)?.modelId;
  const keys = unknownKeysOf(usage);
  const price = '{ input, output }, in US dollars for a million tokens';
  const advice =
    modelId === undefined
      ? `Set \`prices\` to ${price}, or to one such entry for each modelId that replies name`
      : `Give \`prices\` an entry for "${printable(modelId)}": ${price}`;
  return keys ? `${advice}. Its usage has ${keys}: a cost is read only from costUsd` : advice;
}

function unknownKeysOf(usage: Usage): string {
  return printable(gapIn(usage)?.unknownKeys.join(', ') ?? '');
}
