import { redact } from './redact.js';
/** Keeps the head and the tail of a long text, around a note of how much is missing. */
export function clip(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const tailChars = Math.floor(maxChars / 4);
  const head = text.slice(0, maxChars - tailChars).replace(/[\uD800-\uDBFF]$/, '');
  const tail = text.slice(text.length - tailChars).replace(/^[\uDC00-\uDFFF]/, '');
  const note = `\n[truncated: ${text.length - head.length - tail.length} of ${text.length} characters cut]\n`;
  // `join` copies, where `+` would keep the whole of the original alive behind the two slices.
  return [head, note, tail].join('');
}

/** Text as one short line with no control characters. Its words stay as they are, so it suits a task or a name. */
export function oneLine(text: string, maxChars: number = 200): string {
  const line = text.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ').trim();
  return (line.length <= maxChars ? line : `${line.slice(0, maxChars)}…`).toWellFormed();
}

/** How far past the cut a secret may reach and still be recognised. */
const SECRET_REACH = 1024;

/** Untrusted text as one short line that is safe in a terminal or a log: no control characters, no secrets. */
export function printable(text: string, maxChars: number = 200): string {
  const read = text.slice(0, maxChars + SECRET_REACH);
  const line = oneLine(redact(read), maxChars);
  return read.length < text.length && line.length <= maxChars ? `${line}…` : line;
}

export function isBlank(text: string): boolean {
  return !/\S/.test(text);
}
