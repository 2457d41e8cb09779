const FENCE = /^\s*(?:[-*+] +|\d+[.)] +)?(`{3,}|~{3,})(.*)$/s;
/** Bold, italics or a full stop, including the Chinese one. */
const DECORATION = /^[*_.\u3002]{0,8}$/;

/** The token that stands alone on the last line of `text`, bare, in bold or with a full stop, and outside any fence. */
export function findStopToken(text: string, tokens: readonly string[]): string | undefined {
  const lines = text.trimEnd().split(/\r\n?|\n/);
  const last = lines.pop()?.trim() ?? '';
  const token = tokens.find((candidate) => last.includes(candidate) && DECORATION.test(last.replace(candidate, '')));
  return token !== undefined && !endsInFence(lines) ? token : undefined;
}

function endsInFence(lines: readonly string[]): boolean {
  let opening: string | undefined;
  for (const line of lines) {
    const [, marks, rest = ''] = FENCE.exec(line) ?? [];
    if (marks === undefined) continue;
    if (opening === undefined) opening = rest.includes('`') ? undefined : marks;
    else if (marks.startsWith(opening) && rest.trim() === '') opening = undefined;
  }
  return opening !== undefined;
}
