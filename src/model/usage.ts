/** What a model reports for one reply. */
export interface ModelUsage {
  /** The whole prompt, including the tokens read from and written to a cache. */
  readonly inputTokens?: number | undefined;
  /** The whole reply, including its reasoning. */
  readonly outputTokens?: number | undefined;
  readonly cachedInputTokens?: number | undefined;
  readonly cacheWriteTokens?: number | undefined;
  readonly costUsd?: number | undefined;
}

/** A sum of reported usage. */
export interface Usage extends Readonly<Record<keyof ModelUsage, number>> {
  /** `inputTokens` plus `outputTokens`. */
  readonly totalTokens: number;
  /** Replies that lacked a token count. Above 0, the token sums are too low. */
  readonly unmeasuredReplies: number;
  /** Replies with neither a reported cost nor a price. Above 0, `costUsd` is too low. */
  readonly unpricedReplies: number;
}

/** One reply's usage, or a sum. */
export type UsageReport = { readonly [Key in keyof Usage]?: number | undefined };

/** US dollars for a million tokens. */
export interface Price {
  readonly input: number;
  readonly output: number;
  /** Default: the `input` price, which errs on the high side. */
  readonly cachedInput?: number | undefined;
  /** Default: 1.25 times the `input` price, the usual rate where cache writes are reported. */
  readonly cacheWrite?: number | undefined;
}

export const NO_USAGE: Usage = Object.freeze({
  inputTokens: 0,
  outputTokens: 0,
  cachedInputTokens: 0,
  cacheWriteTokens: 0,
  totalTokens: 0,
  costUsd: 0,
  unmeasuredReplies: 0,
  unpricedReplies: 0,
});

/** Adds one reply's report, or another sum, to a sum. */
export function addUsage(sum: Usage, more: UsageReport = {}): Usage {
  const { inputTokens = 0, outputTokens = 0 } = more;
  return {
    inputTokens: sum.inputTokens + inputTokens,
    outputTokens: sum.outputTokens + outputTokens,
    cachedInputTokens: sum.cachedInputTokens + (more.cachedInputTokens ?? 0),
    cacheWriteTokens: sum.cacheWriteTokens + (more.cacheWriteTokens ?? 0),
    totalTokens: sum.totalTokens + inputTokens + outputTokens,
    costUsd: sum.costUsd + (more.costUsd ?? 0),
    unmeasuredReplies: sum.unmeasuredReplies + (more.unmeasuredReplies ?? (isMeasured(more) ? 0 : 1)),
    unpricedReplies: sum.unpricedReplies + (more.unpricedReplies ?? (more.costUsd === undefined ? 1 : 0)),
  };
}

export function isMeasured(usage: ModelUsage): usage is ModelUsage & { inputTokens: number; outputTokens: number } {
  return usage.inputTokens !== undefined && usage.outputTokens !== undefined;
}

export const USAGE_KEYS = ['inputTokens', 'outputTokens', 'cachedInputTokens', 'cacheWriteTokens', 'costUsd'] as const;

/** Keeps the figures that can be trusted, and works out the cost if the model gave none. */
export function readUsage(reported: ModelUsage | undefined, price?: Price): ModelUsage {
  const usage: { -readonly [Key in keyof ModelUsage]: number } = {};
  for (const key of USAGE_KEYS) {
    const figure = reported?.[key];
    if (figure !== undefined && Number.isFinite(figure) && figure >= 0) usage[key] = figure;
  }
  if (price && usage.costUsd === undefined && isMeasured(usage)) {
    const { inputTokens, outputTokens, cachedInputTokens = 0, cacheWriteTokens = 0 } = usage;
    const perMillion =
      Math.max(0, inputTokens - cachedInputTokens - cacheWriteTokens) * price.input +
      cachedInputTokens * (price.cachedInput ?? price.input) +
      cacheWriteTokens * (price.cacheWrite ?? price.input * 1.25) +
      outputTokens * price.output;
    return { ...usage, costUsd: perMillion / 1e6 };
  }
  return usage;
}
