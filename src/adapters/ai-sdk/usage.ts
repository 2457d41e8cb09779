import type { LanguageModelV3GenerateResult } from '@ai-sdk/provider';
import type { BilledUsage } from '../../index.js';
import { isObject } from '../../support/json.js';

type Reported = Pick<LanguageModelV3GenerateResult, 'usage' | 'providerMetadata'>;
type Fields = Readonly<Record<string, unknown>>;

/** docs.x.ai/developers/cost-tracking */
const XAI_TICKS_PER_USD = 1e10;

/** Keeps what the provider has reported of one attempt's usage, so that it is known even if the attempt fails. */
export class UsageMeter {
  readonly #provider: string;
  readonly #cachesForAnHour: boolean;
  readonly #onChange: (usage: BilledUsage) => void;
  /** The server's own figures, from the chunks so far. */
  #running: Fields | undefined;
  #total: Reported | undefined;

  constructor(provider: string, cachesForAnHour: boolean, onChange: (usage: BilledUsage) => void) {
    this.#onChange = onChange;
    this.#provider = provider;
    this.#cachesForAnHour = cachesForAnHour;
  }

  readChunk(chunk: unknown): void {
    if (!isObject(chunk)) return;
    const raw = chunk.usage ?? chunk.usageMetadata ?? fields(chunk.message ?? chunk.response).usage;
    if (!isObject(raw)) return;
    this.#running = { ...this.#running, ...Object.fromEntries(Object.entries(raw).filter(([, one]) => one !== null)) };
    const { usage } = this;
    if (usage) this.#onChange(usage);
  }

  readTotal(total: Reported): void {
    this.#total = total;
  }

  /** `undefined` while the provider has reported nothing. */
  get usage(): BilledUsage | undefined {
    const counted = this.#total?.usage.inputTokens.total === undefined ? undefined : this.#total;
    const raw = { ...this.#running, ...this.#total?.usage.raw };
    const tokens = fromIterations(raw) ?? (counted ? fromTotal(counted) : this.#running && fromServer(raw));
    const costUsd = reportedCost(raw, fields(this.#total?.providerMetadata));
    if (!tokens && costUsd === undefined) return undefined;
    const cacheWrite1hTokens = hourWrites(raw) ?? (this.#cachesForAnHour ? tokens?.cacheWriteTokens : undefined);
    const webSearches = figure(fields(raw.server_tool_use).web_search_requests);
    return { ...tokens, cacheWrite1hTokens, webSearches, costUsd, provider: this.#provider };
  }
}

function fromTotal({ usage: { inputTokens: input, outputTokens: output, raw } }: Reported): BilledUsage {
  // Gemini's OpenAI endpoint bills for thinking, but counts it only in the total.
  const implied = (figure(raw?.total_tokens) ?? 0) - (input.total ?? 0);
  return {
    inputTokens: input.total,
    outputTokens: output.total === undefined ? undefined : Math.max(output.total, implied),
    cachedInputTokens: input.cacheRead,
    cacheWriteTokens: input.cacheWrite,
  };
}

/** Usage as Anthropic, OpenAI or Gemini write it. Only Anthropic's count of the input leaves out the cache. */
function fromServer(raw: Fields): Tokens {
  const [read, written] = [sum(raw.cache_read_input_tokens), sum(raw.cache_creation_input_tokens)];
  const details = fields(raw.prompt_tokens_details ?? raw.input_tokens_details);
  return {
    inputTokens: sum(raw.input_tokens ?? raw.prompt_tokens ?? raw.promptTokenCount, read, written),
    outputTokens: sum(raw.output_tokens ?? raw.completion_tokens ?? raw.candidatesTokenCount, raw.thoughtsTokenCount),
    cachedInputTokens: sum(read, details.cached_tokens, raw.cachedContentTokenCount),
    cacheWriteTokens: written,
  };
}

type Tokens = Record<'inputTokens' | 'outputTokens' | 'cachedInputTokens' | 'cacheWriteTokens', number>;

/** Anthropic lists each pass of a reply. Its totals leave out a compaction's cache, and what an advisor used. */
function fromIterations(raw: Fields): BilledUsage | undefined {
  const passes = listOf(raw.iterations);
  // After a fallback on the server, the list also has the attempt that was blocked, and the totals are right.
  if (passes.length === 0 || passes.some(({ type }) => type === 'fallback_message')) return undefined;
  const advice = passes.filter(({ type }) => type === 'advisor_message');
  const own = passes.filter((pass) => !advice.includes(pass)).map(fromServer);
  const byOtherModels = advice.map((pass) => ({ ...fromServer(pass), modelId: String(pass.model) }));
  const top = fromServer(raw);
  const total = (key: keyof Tokens): number =>
    Math.max(top[key], sum(...own.map((pass) => pass[key]))) + sum(...byOtherModels.map((pass) => pass[key]));
  return {
    inputTokens: total('inputTokens'),
    outputTokens: total('outputTokens'),
    cachedInputTokens: total('cachedInputTokens'),
    cacheWriteTokens: total('cacheWriteTokens'),
    byOtherModels,
  };
}

/** The tokens that were cached for an hour, if Anthropic or Bedrock says. */
function hourWrites(raw: Fields): number | undefined {
  if (Array.isArray(raw.cacheDetails)) {
    return sum(...listOf(raw.cacheDetails).map(({ ttl, inputTokens }) => (ttl === '1h' ? inputTokens : 0)));
  }
  const passes = listOf(raw.iterations).filter(({ type }) => type !== 'advisor_message');
  const counts = (passes.length > 0 ? passes : [raw]).map(
    (pass) => fields(pass.cache_creation).ephemeral_1h_input_tokens,
  );
  return counts.some((count) => count !== undefined) ? sum(...counts) : undefined;
}

/** What OpenRouter, xAI or Vercel's gateway says that the request cost. */
function reportedCost(raw: Fields, metadata: Fields): number | undefined {
  const ticks = figure(raw.cost_in_usd_ticks ?? fields(metadata.xai).costInUsdTicks);
  if (ticks !== undefined) return ticks / XAI_TICKS_PER_USD;
  // With a key of the user's own, a gateway's charge leaves out the bill of the provider behind it.
  const { cost, marketCost } = fields(metadata.gateway);
  if (cost !== undefined) return figure(Number(cost) || Number(marketCost ?? cost));
  const charged = figure(raw.cost);
  const upstream = raw.is_byok === true ? fields(raw.cost_details).upstream_inference_cost : 0;
  return charged === undefined ? undefined : sum(charged, upstream);
}

function fields(value: unknown): Fields {
  return isObject(value) ? value : {};
}

function listOf(value: unknown): Fields[] {
  return Array.isArray(value) ? value.map(fields) : [];
}

function figure(value: unknown): number | undefined {
  return typeof value === 'number' && Number.isFinite(value) ? value : undefined;
}

function sum(...values: unknown[]): number {
  return values.reduce<number>((total, value) => total + (figure(value) ?? 0), 0);
}
