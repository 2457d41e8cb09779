import { fnv1a } from '../../../support/hash.js';
import type { Dialect } from './dialect.js';

/** OpenAI's limit, and the lowest. */
const MAX_NAME_CHARS = 64;

/** A call's id, which another model may have made up, in a form that this provider takes. */
export function acceptedId(id: string, { callIds }: Dialect): string {
  if (typeof callIds === 'number') return plain(id, callIds);
  if (callIds === 'any' || /^[a-zA-Z0-9]{9}$/.test(id)) return id;
  return `${shortHash(id)}${shortHash(`${id.length}${id}`).slice(-2)}`.padStart(9, 'X');
}

/** The same for a tool's name. */
export function acceptedName(name: string, { namesStartWithLetter }: Dialect): string {
  const isRefused = namesStartWithLetter && /^[\d-]/.test(name);
  // The dot is replaced, which adds the hash that keeps the name apart from a tool's that begins with `_`.
  return plain(isRefused ? `.${name}` : name, MAX_NAME_CHARS);
}

function plain(name: string, maxChars: number): string {
  if (name.length <= maxChars && /^[\w-]+$/.test(name)) return name;
  // The hash keeps apart two names that differ only in what is replaced or cut.
  return `${name.replace(/[^\w-]/g, '_').slice(0, maxChars - 8)}_${shortHash(name)}`;
}

/** FNV-1a, in at most seven characters. Journals store it beside signed reasoning, so it must not change. */
export function shortHash(text: string): string {
  return fnv1a(text).toString(36);
}
