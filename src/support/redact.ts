export const MASK = '[redacted]';

/** The endings of names whose value is a secret. */
const NAME =
  '(?:(?:api|access|account|private|secret)[-_ ]?key|secret(?:_key_base)?|token|pass(?:word|wd|phrase)|credentials?)';
const AUTHORIZATION = String.raw`Authorization\\?["']?\s{0,3}[:=]\s{0,3}\\?["']?`;
/** A shell word, which may be quoted. */
const ARGUMENT = String.raw`(?:"[^"\n]+"|'[^'\n]+'|[^\s"'\\]+)`;
/** What follows a flag in a sentence about it, as in "--token is required". */
const PROSE = String.raw`(?:[-<[]|(?:is|was|must|requires?d?|needs|and|or|to|for|not|flag|option|argument)\b)`;

function pattern(text: TemplateStringsArray, ...parts: string[]): RegExp {
  return new RegExp(String.raw(text, ...parts), 'gi');
}

/**
 * Places that hold a secret, whatever it looks like. Each pattern's one group is the label that stays, and the rest of
 * the match is masked. None uses `x{8,}`, which overflows V8's stack on a long match, as `x{8}x*` does not.
 */
const ALWAYS: readonly RegExp[] = [
  /(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----)(?=(?:\s|\\[rn]){0,20}(?:[\w+/]{16}|[\w-]{1,20}: )).*?(?=-----END|$)/gs,
  pattern`\b(${AUTHORIZATION}(?:Bearer|Basic|Token)\s+)[\w.~+/=-]{8}[\w.~+/=-]*`,
  pattern`(${NAME}\\?["']?\s{0,3}[:=]\s{0,3}\\?")[^"\\\n]+`,
  pattern`(${NAME}\\?["']?\s{0,3}[:=]\s{0,3}\\?')[^'\\\n]+`,
  pattern`((?:${NAME}["']?|;\s?pwd)=)(?!=)[^\s"'\\&,;]+`,
  /([?&](?:x-amz-|x-goog-)?(?:key|sig|signature|auth)=)[^\s"'&]+/gi,
  /\b(Cookie["']?\s{0,3}:\s{0,3}["']?(?=[\w.-]{1,64}=))[^\n"']+/gi,
  // Command lines. `-u 1000:1000` is a user and a group.
  pattern`((?<![\w-])--[\w-]{0,30}${NAME} {1,3})(?!${PROSE})${ARGUMENT}`,
  pattern`((?<![\w-])(?:-u ?|--(?:proxy-)?user[ =])["']?[\w.@+-]{1,256}:)(?!\d{1,6}(?!\S)|//)[^\s"']+`,
  /\b((?:(?:mysql\w{0,8}|mariadb) [^\n]{0,200}?(?<= )-p|(?:sshpass|login) [^\n]{0,200}?(?<= )-p ?|redis-cli [^\n]{0,200}?(?<= )-a ))\S+/g,
  // A URL's password runs to the last `@` before the path. One that holds a `/` is told from a port by its start.
  /(:\/\/[^\s/:"[]{0,256}:)(?!\d{1,5}[/?#,]|[/\\])(?:[^\s/"]{1,2048}|[^\s"@]{1,256})(?=@)/g,
  /(\/bot)\d+:[\w-]{20}[\w-]*/g,
  /(hooks\.slack\.com\/\w{1,20}\/|discord(?:app)?\.com\/api\/webhooks\/)[\w/-]+/g,
  /(?<![\w-])()eyJ[\w-]{8}[\w-]*\.[\w-]*\.[\w.-]*[\w-]/g,
  /\b()(?:npm_[A-Za-z\d]{36}|ASIA[A-Z\d]{16}|\d{8,10}:AA[\w-]{33})(?![\w-])/g,
];

/** Places where ordinary words stand too, as in "Bearer authentication". Only a value that looks generated is masked. */
const IF_GENERATED: readonly RegExp[] = [
  /\b(Bearer\s+)[\w.~+/=-]{8}[\w.~+/=-]*/gi,
  pattern`\b(${AUTHORIZATION}(?:[a-z]{2,12} )?)[\w.~+/=:-]{8}[\w.~+/=:-]*`,
  pattern`(${NAME}(?: provided)?["']?\s{0,3}[:=]\s{0,3})[^\s"'&,;]{6}[^\s"'&,;]*`,
  /((?:_(?:KEY|PASS|PWD|AUTH|PAT)|\b_auth|\bSignature) ?[:=] ?["']?)[^\s"'&,;]{6}[^\s"'&,;]*/g,
  /(:\/\/)[\w.~%+=-]{16,2048}(?=(?::[^\s/@]{0,256})?@)/g,
  /\b()(?:sk-|[sr]k_(?:live|test)_|whsec_|gsk_|hf_|xai-|pplx-|nvapi-|AIza|AKIA|ya29\.|SG\.|hvs\.|gh[pousr]_|github_pat_|glpat-|pypi-|shpat_|dop_v1_|xox[abeprs]-|xapp-)[\w*-]{12}(?:[\w*.-]*[\w*-])?/g,
];

/** A digit, a provider's own masking, more letters than a word has, or capitals all through. */
const GENERATED = /[\d*]|[A-Za-z]{20}|(?:[a-z][A-Z].{0,4}){3}/;

/** Masks what looks like an API key, a token or a password. */
export function redact(text: string): string {
  const masked = ALWAYS.reduce((rest, place) => rest.replace(place, `$1${MASK}`), text);
  const ifGenerated = (match: string, label: string): string =>
    GENERATED.test(match.slice(label.length)) ? label + MASK : match;
  return IF_GENERATED.reduce((rest, place) => rest.replace(place, ifGenerated), masked);
}

const SECRET_FIELD = new RegExp(`(?:${NAME}|authorization|cookie|-key|-auth)$`, 'i');

/** Whether a field or header of this name holds a secret. */
export function isSecretField(name: string): boolean {
  return SECRET_FIELD.test(name);
}
