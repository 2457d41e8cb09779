/** The first place where two JSON values differ. The two sides are short, printable renderings. */
interface Difference {
  /** Such as `messages[2].output`. Empty if the values differ at the top. */
  readonly path: string;
  readonly expected: string;
  readonly actual: string;
}

const SHOWN_CHARS = 160;
const LEAD_CHARS = 40;

/** Compares as JSON would: a key that holds `undefined` is absent. The order of keys does not count. */
export function firstDifference(expected: unknown, actual: unknown, path: string = ''): Difference | undefined {
  if (expected === actual) return undefined;
  if (isContainer(expected) && isContainer(actual) && Array.isArray(expected) === Array.isArray(actual)) {
    for (const key of new Set([...Object.keys(expected), ...Object.keys(actual)])) {
      const inner = Array.isArray(expected) ? `${path}[${key}]` : `${path}${path && '.'}${escapeText(key)}`;
      const found = firstDifference(own(expected, key), own(actual, key), inner);
      if (found) return found;
    }
    return undefined;
  }
  let same = 0;
  if (typeof expected === 'string' && typeof actual === 'string') while (expected[same] === actual[same]) same++;
  // Two long texts are shown from just before the point where they part.
  const from = same > SHOWN_CHARS / 2 ? same - LEAD_CHARS : 0;
  const shown = (value: unknown): string => show(from > 0 ? `…${(value as string).slice(from)}` : value);
  return { path, expected: shown(expected), actual: shown(actual) };
}

export function describeDifference({ path, expected, actual }: Difference): string {
  return `${path && `at ${path}, `}expected ${expected}, got ${actual}`;
}

/** A value as one short line that is safe to print. */
export function show(value: unknown): string {
  const text = JSON.stringify(value) ?? 'nothing';
  return escapeText(text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS)}…` : text);
}

/** Spells out what cannot be seen, so that two texts which differ never look alike. */
function escapeText(text: string): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !(value instanceof Date);
}

function own(container: Record<string, unknown>, key: string): unknown {
  return Object.hasOwn(container, key) ? container[key] : undefined;
}
