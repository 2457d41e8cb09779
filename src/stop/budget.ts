import type { Usage } from '../model/usage.js';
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
  return usage.unmeasuredReplies > 0 && 'A reply reported no token usage, so it cannot be measured';
}

function costProblem(limitUsd: number, usage: Usage): string | false {
  // Ten costs of 0.1 sum to just under 1, which must not buy an eleventh call.
  const spentUsd = Number(usage.costUsd.toFixed(10));
  if (spentUsd >= limitUsd) return `Spent $${spentUsd} of $${limitUsd}`;
  if (usage.unpricedReplies === 0) return false;
  return usage.unmeasuredReplies > 0
    ? 'A reply reported neither its cost nor its token usage, so it cannot be measured'
    : "A reply's cost cannot be measured: it reported none, and `prices` has no entry for its modelId";
}
