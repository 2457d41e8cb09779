/** A random UUID. Node builds one from twenty linked pieces, which `toLowerCase` joins into a tenth of the memory. */
export function randomId(): string {
  return crypto.randomUUID().toLowerCase();
}
