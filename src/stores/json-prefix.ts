/** What the JSON text of a string begins with, if the string begins with `prefix`. */
export function jsonPrefixOf(prefix: string): string {
  // Half of a surrogate pair is escaped when it stands alone, and not when the other half follows.
  return JSON.stringify(prefix.replace(/[\ud800-\udbff]$/, '')).slice(0, -1);
}
