// Which earlier task a new title is a rewording of.

/** The titles from before a round. Of two that fit equally well, the one in the earlier list is taken. */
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

const WORD = /\p{sc=Han}|(?:(?!\p{sc=Han})[\p{L}\p{N}])+/gu;
const REMARK_START = /^\s*[^\p{L}\p{N}\s]/u;

/** For each new title that resembles an earlier one, the closest of those. */
export function originsOf(added: readonly string[], { cleared, lost, kept }: EarlierTitles): string[] {
  const earlier = [...cleared, ...lost, ...kept].map(titleOf);
  return added.map(titleOf).flatMap((title) => {
    // An open task that is cut to a few words may have lost its point.
    const scores = earlier.map((old, index) => closeness(old, title, index < cleared.length));
    const best = scores.reduce((most, score) => Math.max(most, score), 0);
    return best > 0 ? [(earlier[scores.indexOf(best)] as Title).text] : [];
  });
}

/**
 * Above 0 if the new title has most of the old one's words. The share of words that they have in common decides, but a
 * title that only gained a remark comes first, and next one that only gained or only lost words.
 */
function closeness(old: Title, { text, words }: Title, mayBeCutShort: boolean): number {
  let shared = 0;
  for (const word of old.words) if (words.has(word)) shared++;
  const isWithin = shared > 0 && shared === Math.min(old.words.size, words.size);
  if (2 * shared <= old.words.size && !(isWithin && mayBeCutShort)) return 0;
  const hasRemark = text.startsWith(old.text) && REMARK_START.test(text.slice(old.text.length));
  return Number(hasRemark) + Number(isWithin) + (2 * shared) / (old.words.size + words.size);
}

function titleOf(text: string): Title {
  return { text, words: new Set(text.toLowerCase().match(WORD)) };
}
