import { type Evidence, field } from './evidence.js';

/** Somebody gave up, or the connection broke while the request may have been on its way. */
const INTERRUPTED = new Set([
  ...['DEADLINE_EXCEEDED', 'ABORT_ERR', 'ERR_CANCELED', 'UND_ERR_ABORTED', 'ECONNABORTED'],
  ...['ECONNRESET', 'ENETRESET', 'EPIPE', 'UND_ERR_SOCKET', 'UND_ERR_RES_CONTENT_LENGTH_MISMATCH', 'ConnectionClosed'],
  ...['ERR_STREAM_PREMATURE_CLOSE', 'ERR_SOCKET_CLOSED', 'ERR_HTTP2_STREAM_ERROR', 'ERR_HTTP2_STREAM_CANCEL'],
  ...['ERR_HTTP2_SESSION_ERROR', 'ERR_HTTP2_GOAWAY_SESSION', 'PROTOCOL_CONNECTION_LOST'],
  // PostgreSQL: connection failure, transaction resolution unknown, shut down.
  ...['08006', '08007', '57P01'],
]);

/** Any code or class that speaks of a timeout, the likes of `AbortError`, or a response that broke off. */
const INTERRUPTED_NAME = /timed?_?out|Abort(Error|Exception)$|^HPE_/i;

/** A socket's code, quoted by an error that did not keep its cause. */
const QUOTED_CODE = /\b(ECONNRESET|ECONNABORTED|ETIMEDOUT|EPIPE)\b/;

/** A server gave up on the request, or a gateway lost sight of the server behind it. */
const INTERRUPTED_STATUS = [408, 499, 502, 504, 520, 524];

/** The same in words, which are all that a tool's own `new Error(…)` has. */
const INTERRUPTED_WORDS: readonly RegExp[] = [
  /\btimed[ -]out\b|\btime-?out\b\W*($|\d|of \d|after|exceeded|expired|reached|while|waiting)|deadline exceeded/i,
  /\b(operation|request) (was )?aborted|bad gateway/i,
  new RegExp(`(^|\\b(HTTP|status|code|error|failed|returned|with)\\W{1,3})(${INTERRUPTED_STATUS.join('|')})\\b`, 'i'),
];

/** Failures of the network that do not say how far the request got. */
const NETWORK = /(Connection|Network)Error$|^(ERR_NETWORK|EHOSTUNREACH|ENETUNREACH|ENETDOWN|ECONNECTION|ESOCKET)$/;

/** The words in which `fetch`, in each runtime, and some drivers report the same without a code. */
const NETWORK_WORDS: readonly RegExp[] = [
  /fetch failed|failed to fetch|network ?error|socket hang up|other side closed|premature close|broken pipe/i,
  /\bconnection (is |was )?(error|terminated|reset|closed|lost|dropped)|(^|: )(load failed|terminated)\.?$/i,
];

/** No connection was made: it was refused, the name did not resolve, or the certificate was not accepted. */
const NEVER_SENT =
  /^(ECONNREFUSED|ConnectionRefused|ENOTFOUND|EAI_\w+|ERR_INVALID_URL)$|(^|_)CERT(_|$)|^UNABLE_TO_VERIFY_/;

/** The Model Context Protocol's codes for a closed connection and a request that timed out. */
const MCP_INTERRUPTED: readonly unknown[] = [-32000, -32001];

/** Whether the request may have been carried out although it failed. In doubt, it may. */
export function isOutcomeUnknown({ codes, messages, statuses, records, partial }: Evidence): boolean {
  if (partial || statuses.some((status) => INTERRUPTED_STATUS.includes(status))) return true;
  if (codes.some((code) => INTERRUPTED.has(code) || INTERRUPTED_NAME.test(code))) return true;
  if (messages.some((text) => QUOTED_CODE.test(text))) return true;

  let neverSent = codes.some((code) => NEVER_SENT.test(code));
  for (const record of records) {
    if (field(record, 'name') === 'McpError' && MCP_INTERRUPTED.includes(field(record, 'code'))) return true;
    // A child process that was killed, as `execFile` does at its time limit.
    const killed = field(record, 'killed') === true || typeof field(record, 'signal') === 'string';
    if (killed || field(record, 'timedOut') === true) return true;
    neverSent ||= field(record, 'syscall') === 'connect';
  }

  // A 4xx is a refusal, whatever its words. Later lines are quoted output, such as that of a failing test.
  const refused = statuses.length > 0 && statuses.every((status) => status < 500);
  const headlines = refused ? [] : messages.map((text) => text.trim().replace(/[\r\n].*/s, ''));
  const says = (words: readonly RegExp[]): boolean => headlines.some((line) => words.some((one) => one.test(line)));
  return says(INTERRUPTED_WORDS) || (!neverSent && (codes.some((code) => NETWORK.test(code)) || says(NETWORK_WORDS)));
}
