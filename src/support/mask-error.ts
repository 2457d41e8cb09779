import { isError } from './errors.js';
import { isSecretField, MASK, redact } from './redact.js';

/** What lies deeper is not read, and is left out of a copy. */
const MAX_DEPTH = 8;

/**
 * A thrown value that is safe to log whole. One with no secret is returned as it is. Otherwise the result is a copy of
 * the same class, with its message, stack, causes and fields masked. Never throws, and never changes the original.
 */
export function maskError<Thrown>(thrown: Thrown): Thrown {
  const copies = new Map<object, object>();
  let hasSecret = false;

  const mask = (value: unknown, name: string, depth: number): unknown => {
    if (typeof value === 'string' || value instanceof URL) {
      const text = String(value);
      const masked = text !== '' && isSecretField(name) ? MASK : redact(text);
      hasSecret ||= masked !== text;
      return masked === text ? value : masked;
    }
    if (!hasFields(value)) return value;
    if (copies.has(value) || depth > MAX_DEPTH) return copies.get(value);
    const copy = Array.isArray(value) ? [] : isError(value) ? new Error() : {};
    copies.set(value, Object.setPrototypeOf(copy, Object.getPrototypeOf(value)));
    for (const key of keysOf(value)) {
      try {
        const field = mask(Reflect.get(value, key), Array.isArray(value) ? name : String(key), depth + 1);
        const enumerable = Object.prototype.propertyIsEnumerable.call(value, key);
        Object.defineProperty(copy, key, { value: field, enumerable, writable: true, configurable: true });
      } catch {
        // A getter that throws costs only its own field.
      }
    }
    return copy;
  };

  try {
    const masked = mask(thrown, '', 0) as Thrown;
    return hasSecret ? masked : thrown;
  } catch {
    return thrown;
  }
}

/** Bytes, and objects such as a `Date` or `Headers` that keep their content to themselves, cannot be copied by field. */
function hasFields(value: unknown): value is object {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return false;
  return isError(value) || Object.keys(value).length > 0;
}

/** A `DOMException` has these three as getters that work on no other object, so a copy gets its own. */
function keysOf(value: object): (string | symbol)[] {
  if (!isError(value)) return Object.keys(value);
  return [...new Set([...['name', 'message', 'code'].filter((key) => key in value), ...Reflect.ownKeys(value)])];
}
