import { createHash } from 'node:crypto';

/**
 * A UUID that stands for some strings. Postgres refuses NUL, replaces a lone surrogate and indexes only short text,
 * so ids are never keys themselves.
 */
export function keyOf(...parts: string[]): string {
  const hex = createHash('sha256').update(JSON.stringify(parts)).digest('hex');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20, 32)}`;
}
