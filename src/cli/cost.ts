import type { Usage } from '../index.js';

export { NO_USAGE } from '../model/usage.js';

/** A cost for people. One that lacks a reply's price is `unpriced`, or ends in `+`. Only what is free is `$0`. */
export function formatCost({ costUsd, unpricedReplies }: Pick<Usage, 'costUsd' | 'unpricedReplies'>): string {
  if (costUsd < 1e-12) return unpricedReplies > 0 ? 'unpriced' : '$0';
  const decimals = Math.max(4, Math.ceil(-Math.log10(costUsd)));
  return `$${costUsd.toFixed(decimals).replace(/0{1,2}$/, '')}${unpricedReplies > 0 ? '+' : ''}`;
}
