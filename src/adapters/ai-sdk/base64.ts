/** The bytes of a file, in base64, unless it is only a link. */
export function base64Of(data: unknown): string | undefined {
  if (typeof data === 'string') return data;
  if (data instanceof Uint8Array) return btoa(Array.from(data, (byte) => String.fromCharCode(byte)).join(''));
  return typeof data === 'object' && data !== null && 'data' in data ? base64Of(data.data) : undefined;
}
