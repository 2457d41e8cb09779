/** Finds these words in any case, both as they are and as JSON writes them. */
export function patternOf(words: string): RegExp {
  const forms = [words, JSON.stringify(words).slice(1, -1)];
  return new RegExp(forms.map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|'), 'i');
}

/** The first match in any of the texts, with the words around it. */
export function findIn(pattern: RegExp, texts: readonly (string | undefined)[]): string | undefined {
  for (const text of texts) {
    const index = text?.search(pattern) ?? -1;
    if (text === undefined || index < 0) continue;
    const start = Math.max(0, index - 30);
    // `join` copies, where a slice alone would keep the whole text in memory.
    return [...(start > 0 ? '…' : ''), ...text.slice(start, index + 130)].join('').toWellFormed();
  }
  return undefined;
}
