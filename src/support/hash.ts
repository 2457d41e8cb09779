export const HASH_CHARS = 10;

/**
 * 51 bits in `HASH_CHARS` letters and digits: enough to stand for one text among millions, or to tell that a text has
 * changed. It is no defence against a forged one.
 */
export function hash(text: string): string {
  let high = 0x811c9dc5 | 0;
  let low = text.length;
  for (let index = 0; index < text.length; index += 2) {
    const pair = text.charCodeAt(index) | (index + 1 < text.length ? text.charCodeAt(index + 1) << 16 : 0);
    high = Math.imul(high ^ pair, 0x9e3779b1);
    high ^= high >>> 15;
    low = Math.imul(low + pair + high, 0x85ebca6b);
    low ^= low >>> 13;
  }
  const half = (bits: number): string => ((bits >>> 0) % 36 ** 5).toString(36).padStart(5, '0');
  return half(high) + half(low);
}

/** FNV-1a, for the two values that the first release stored with it. Use `hash` for anything new. */
export function fnv1a(text: string): number {
  let sum = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) sum = Math.imul(sum ^ text.charCodeAt(index), 0x01000193);
  return sum >>> 0;
}
