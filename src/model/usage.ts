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

/** A reply's usage, with what else its cost depends on. These further fields are not stored. */
export interface BilledUsage extends ModelUsage {
  /** How many of `cacheWriteTokens` are kept for an hour. */
  readonly cacheWrite1hTokens?: number | undefined;
  /** Searches that the provider ran, and bills one by one. */
  readonly webSearches?: number | undefined;
  /** Who sends the bill, such as `groq.chat`. One model has different prices on different hosts. */
  readonly provider?: string | undefined;
  /** The shares of the token counts that other models used, such as an advisor that the provider consulted. */
  readonly byOtherModels?: readonly (ModelUsage & { readonly modelId: string })[] | undefined;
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
  /** Default: 1.25 times the `input` price, the usual rate. A write for an hour costs at least twice `input`. */
  readonly cacheWrite?: number | undefined;
}

/** Usage whose input and output were both counted. */
export type MeasuredUsage = BilledUsage & { readonly inputTokens: number; readonly outputTokens: number };

/** Gives a model's price, or what this usage cost in US dollars, or `undefined` if it knows neither. */
export type PriceFunction = (modelId: string | undefined, usage: MeasuredUsage) => Price | number | undefined;

/**
 * One price for every model, one for each `modelId`, or a function. A reply has no cost if there is no price for it,
 * or the function throws. `maxCost` then stops the run, and names the model.
 */
export type Prices = Price | { readonly [modelId: string]: Price } | PriceFunction;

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

/** What is known of a reply that had no cost, for an error that names the fix. */
export interface UsageGap {
  readonly modelId: string | undefined;
  /** The keys of its usage that mean nothing here, such as `input_tokens`. */
  readonly unknownKeys: readonly string[];
}

/** Kept beside the figures and not in them, since it is advice and is not stored. */
const gaps = new WeakMap<UsageReport, UsageGap>();

/** The latest reply without a cost that went into this sum, if this process read it. */
export function gapIn(usage: UsageReport): UsageGap | undefined {
  return gaps.get(usage);
}

/** Adds one reply's report, or another sum, to a sum. */
export function addUsage(sum: Usage, more: UsageReport = {}): Usage {
  const { inputTokens = 0, outputTokens = 0 } = more;
  const total = {
    inputTokens: sum.inputTokens + inputTokens,
    outputTokens: sum.outputTokens + outputTokens,
    cachedInputTokens: sum.cachedInputTokens + (more.cachedInputTokens ?? 0),
    cacheWriteTokens: sum.cacheWriteTokens + (more.cacheWriteTokens ?? 0),
    totalTokens: sum.totalTokens + inputTokens + outputTokens,
    costUsd: sum.costUsd + (more.costUsd ?? 0),
    unmeasuredReplies: sum.unmeasuredReplies + (more.unmeasuredReplies ?? (isMeasured(more) ? 0 : 1)),
    unpricedReplies: sum.unpricedReplies + (more.unpricedReplies ?? (more.costUsd === undefined ? 1 : 0)),
  };
  const gap = gaps.get(more) ?? gaps.get(sum);
  if (gap) gaps.set(total, gap);
  return total;
}

export function isMeasured(usage: ModelUsage): usage is MeasuredUsage {
  return usage.inputTokens !== undefined && usage.outputTokens !== undefined;
}

export const USAGE_KEYS = ['inputTokens', 'outputTokens', 'cachedInputTokens', 'cacheWriteTokens', 'costUsd'] as const;

const TOKEN_KEYS = ['inputTokens', 'outputTokens', 'cachedInputTokens', 'cacheWriteTokens'] as const;

const KNOWN_KEYS = new Set([
  ...USAGE_KEYS,
  'totalTokens',
  'cacheWrite1hTokens',
  'webSearches',
  'provider',
  'byOtherModels',
]);

/** Keeps the figures that can be trusted, and works out the cost if the model gave none. */
export function readUsage(reported: BilledUsage | undefined, priceOf?: PriceFunction, modelId?: string): ModelUsage {
  const usage = pricedUsage(reported, priceOf, modelId);
  if (usage.costUsd !== undefined) return usage;
  const unknownKeys = Object.keys(Object(reported)).filter((key) => !KNOWN_KEYS.has(key));
  if (modelId !== undefined || unknownKeys.length > 0) gaps.set(usage, { modelId, unknownKeys });
  return usage;
}

function pricedUsage(reported: BilledUsage | undefined, priceOf?: PriceFunction, modelId?: string): ModelUsage {
  const usage = figuresOf(reported);
  if (!priceOf || usage.costUsd !== undefined || !isMeasured(usage)) return usage;
  const others = Array.isArray(reported?.byOtherModels) ? reported.byOtherModels : [];
  const own = { ...reported, ...usage, byOtherModels: undefined };
  for (const key of TOKEN_KEYS) {
    own[key] = Math.max(
      0,
      others.reduce((left, other) => left - (figuresOf(other)[key] ?? 0), usage[key] ?? 0),
    );
  }
  let costUsd = costOf(own, priceOf, modelId);
  for (const other of others) costUsd += costOf({ provider: own.provider, ...other }, priceOf, other?.modelId);
  return isFigure(costUsd) ? { ...usage, costUsd } : usage;
}

function figuresOf(reported: ModelUsage | undefined): Partial<Record<keyof ModelUsage, number>> {
  const usage: ReturnType<typeof figuresOf> = {};
  for (const key of USAGE_KEYS) {
    const figure = reported?.[key];
    if (isFigure(figure)) usage[key] = figure;
  }
  return usage;
}

function isFigure(value: unknown): value is number {
  return typeof value === 'number' && Number.isFinite(value) && value >= 0;
}

/** `NaN` if it is not known. */
function costOf(usage: BilledUsage, priceOf: PriceFunction, modelId: string | undefined): number {
  if (!isMeasured(usage)) return NaN;
  const price = priceOf(modelId, usage) ?? NaN;
  if (typeof price === 'number') return price;
  const { inputTokens, outputTokens, cachedInputTokens = 0, cacheWriteTokens = 0, cacheWrite1hTokens } = usage;
  const { input, output, cachedInput = input, cacheWrite = input * 1.25 } = price;
  const hourTokens = isFigure(cacheWrite1hTokens) ? Math.min(cacheWrite1hTokens, cacheWriteTokens) : 0;
  const perMillion =
    Math.max(0, inputTokens - cachedInputTokens - cacheWriteTokens) * input +
    cachedInputTokens * cachedInput +
    (cacheWriteTokens - hourTokens) * cacheWrite +
    hourTokens * Math.max(cacheWrite, input * 2) +
    outputTokens * output;
  return perMillion / 1e6;
}
