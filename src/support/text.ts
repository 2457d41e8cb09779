const MASK = '[redacted]';

/**
 * Each pattern's first group is the label that stays; the rest of the match is the secret. None uses `x{8,}`, which
 * overflows V8's stack on a long match, as `x{8}x*` does not.
 */
const SECRETS: readonly RegExp[] = [
  /\b(Bearer\s+|Authorization["']?\s{0,3}[:=]\s{0,3}["']?(?:Basic|Token)\s+)[\w.~+/=-]{8}[\w.~+/=-]*/gi,
  /((?:api[-_]?key|access[-_]?key|secret(?:[-_]?key)?|token|password|passwd)\\?["']?(?:=|\s{0,3}[:=]\s{0,3}\\?["']))[^\s"'\\&,;]+/gi,
  /((?:api[-_ ]?key(?: provided)?|secret|token|password)\s{0,3}[:=]\s{0,3})(?=[^\s"'&,;]{0,64}\d)[^\s"'&,;]{8}[^\s"'&,;]*/gi,
  /([?&](?:x-amz-|x-goog-)?(?:key|sig|signature|credential|auth)=)[^\s"'&]+/gi,
  /\b(Cookie["']?\s{0,3}:\s{0,3}["']?(?=[\w.-]{1,64}=))[^\n"']+/gi,
  /(:\/\/[^\s/:@]{0,256}:)[^\s/@]{1,256}(?=@)/g,
  /(\/bot)\d+:[\w-]{20}[\w-]*/g,
  /\b()(?:sk-|[sr]k_(?:live|test)_|gsk_|hf_|xai-|AIza|AKIA|gh[pousr]_|github_pat_|xox[abprs]-)[\w*-]{12}[\w*-]*/g,
];

/** Masks what looks like an API key, a token or a password. */
export function redact(text: string): string {
  return SECRETS.reduce((masked, pattern) => masked.replace(pattern, `$1${MASK}`), text);
}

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

/** How far past the cut a secret may reach and still be recognised. */
const SECRET_REACH = 1024;

/** Untrusted text as one short line that is safe in a terminal or a log: no control characters, no secrets. */
export function printable(text: string, maxChars: number = 200): string {
  const line = redact(text.slice(0, maxChars + SECRET_REACH))
    .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ')
    .trim();
  const whole = line.length <= maxChars && text.length <= maxChars + SECRET_REACH;
  return (whole ? line : `${line.slice(0, maxChars)}…`).toWellFormed();
}

export function isBlank(text: string): boolean {
  return !/\S/.test(text);
}
