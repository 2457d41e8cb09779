// Which earlier task a new title is a rewording of.

/** The titles from before a round, by what became of them. */
export interface EarlierTitles {
  /** Those that are gone, and were free to go. */
  readonly cleared: readonly string[];
  /** Those that are gone, and were open. */
  readonly lost: readonly string[];
  readonly kept: readonly string[];
}

interface Title {
  readonly text: string;
  readonly words: ReadonlySet<string>;
}

/** Of two titles that fit equally well, the one whose fate comes first is taken. */
const FATES = ['cleared', 'lost', 'kept'] as const;
const WORD = /\p{sc=Han}|(?:(?!\p{sc=Han})[\p{L}\p{N}])+/gu;
const REMARK_START = /^\s*[^\p{L}\p{N}\s]/u;

/** The earlier titles that the new ones are closest to, one for each at the most. */
export function originsOf(added: readonly string[], byFate: EarlierTitles): string[] {
  const earlier = FATES.flatMap((fate) => byFate[fate].map((text) => ({ ...titleOf(text), fate })));
  const origins = new Set<Title>();
  for (const title of added.map(titleOf)) {
    const scores = earlier.map((old) => closeness(old, title));
    const best = scores.reduce((most, score) => Math.max(most, score), 0);
    const origin = best > 0 && earlier.find((old, index) => scores[index] === best && !origins.has(old));
    if (origin) origins.add(origin);
  }
  return [...origins].map(({ text }) => text);
}

/**
 * Above 0 if the new title has most of the old one's words. The share of words that they have in common decides, but a
 * title that only gained a remark or lost its end comes first.
 */
function closeness(old: Title & { readonly fate: keyof EarlierTitles }, { text, words }: Title): number {
  let shared = 0;
  for (const word of old.words) if (words.has(word)) shared++;
  // An open task that is cut to a few words may have lost its point.
  const isCutShort = old.fate !== 'lost' && shared === words.size && old.text.startsWith(text);
  if (2 * shared <= old.words.size && !isCutShort) return 0;
  const hasRemark = old.fate !== 'kept' && text.startsWith(old.text) && REMARK_START.test(text.slice(old.text.length));
  return Number(hasRemark || isCutShort) + (2 * shared) / (old.words.size + words.size);
}

function titleOf(text: string): Title {
  return { text, words: new Set(text.toLowerCase().match(WORD)) };
}
