/** The same JSON in ASCII alone, which a database of any encoding can hold. */
export function asciiJson(json: string): string {
  return json.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** The text up to its first character outside ASCII. */
export function asciiStart(text: string): string {
  return text.replace(/[\u0080-\uffff].*/s, '');
}
