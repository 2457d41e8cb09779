/** The length and FNV-1a. It tells whether a text has changed, and is no defence against a forged one. */
export function digest(text: string): string {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return `${text.length}-${(hash >>> 0).toString(16)}`;
}

export const HASH_CHARS = 10;

/** 51 bits in `HASH_CHARS` letters and digits: enough to stand for one id among millions. */
export function hash(text: string): string {
  let high = 0x811c9dc5;
  let low = text.length;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    high = Math.imul(high ^ code, 0x9e3779b1);
    high ^= high >>> 15;
    low = Math.imul(low + code + high, 0x85ebca6b);
    low ^= low >>> 13;
  }
  const half = (bits: number): string => ((bits >>> 0) % 36 ** 5).toString(36).padStart(5, '0');
  return half(high) + half(low);
}

/** Fletcher's two sums, for a long text. They are many times as fast as `hash`, and far easier to forge. */
export function checksum(text: string): string {
  const bytes = new TextEncoder().encode(text);
  const words = new Int32Array(bytes.buffer, 0, bytes.length >>> 2);
  let sum = 0;
  let sumOfSums = 0;
  for (let index = 0, end = words.length; index < end; index++) {
    sum = (sum + (words[index] as number)) | 0;
    sumOfSums = (sumOfSums + sum) | 0;
  }
  return hash(`${bytes.length} ${sum} ${sumOfSums} ${bytes.subarray(words.length * 4)}`);
}
