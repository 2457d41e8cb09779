/** A random UUID. Node builds one from twenty linked pieces, which `toLowerCase` joins into a tenth of the memory. */
export function randomId(): string {
  return crypto.randomUUID().toLowerCase();
}

/** 80 random bits in hex, for an id that is stored many times over. */
export function shortRandomId(): string {
  const uuid = crypto.randomUUID();
  return (uuid.slice(0, 8) + uuid.slice(24)).toLowerCase();
}
