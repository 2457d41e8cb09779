import { type Evidence, field } from './evidence.js';

/** Somebody gave up, or the connection broke while the request may have been on its way. */
const INTERRUPTED = new Set([
  ...['outcome_unknown', 'DEADLINE_EXCEEDED', 'ABORT_ERR', 'ERR_CANCELED', 'UND_ERR_ABORTED', 'ECONNABORTED'],
  ...['ECONNRESET', 'ENETRESET', 'EPIPE', 'UND_ERR_SOCKET', 'UND_ERR_RES_CONTENT_LENGTH_MISMATCH', 'ConnectionClosed'],
  ...['ERR_STREAM_PREMATURE_CLOSE', 'ERR_SOCKET_CLOSED', 'ERR_HTTP2_STREAM_ERROR', 'ERR_HTTP2_STREAM_CANCEL'],
  ...['ERR_HTTP2_SESSION_ERROR', 'ERR_HTTP2_GOAWAY_SESSION', 'PROTOCOL_CONNECTION_LOST'],
  // PostgreSQL: connection failure, transaction resolution unknown, shut down.
  ...['08006', '08007', '57P01'],
]);

/** Any code or class that speaks of a timeout, the likes of `AbortError`, or a response that broke off. */
const INTERRUPTED_NAME = /timed?_?out|Abort(Error|Exception)$|^HPE_/i;

/** The server turned the request away unread. After any other 5xx, it may have done the work and then failed. */
const TURNED_AWAY = [501, 503, 505, 511, 521, 523, 525, 526, 529];

/** The server or the client gave up on a request that was under way. */
const GAVE_UP = [408, 499];

/** Failures of the network that do not say how far the request got. */
const NETWORK = /(Connection|Network)Error$|^(ERR_NETWORK|EHOSTUNREACH|ENETUNREACH|ENETDOWN|ECONNECTION|ESOCKET)$/;

/** No connection was made: it was refused, the name did not resolve, or the certificate was not accepted. */
const NEVER_SENT =
  /^(ECONNREFUSED|ConnectionRefused|ENOTFOUND|EAI_\w+|ERR_INVALID_URL)$|(^|_)CERT(_|$)|^UNABLE_TO_VERIFY_/;

/** The Model Context Protocol's codes for a closed connection and a request that timed out. */
const MCP_INTERRUPTED: readonly unknown[] = [-32000, -32001];

/** Whether the error shows that the request may have been carried out. Codes and statuses decide, and words do not. */
export function isOutcomeUnknown(evidence: Evidence): boolean {
  const { codes, statuses, records, partial } = evidence;
  if (partial || !statuses.every(isRefusal)) return true;
  if (codes.some((code) => INTERRUPTED.has(code) || INTERRUPTED_NAME.test(code))) return true;

  for (const record of records) {
    if (field(record, 'name') === 'McpError' && MCP_INTERRUPTED.includes(field(record, 'code'))) return true;
    // A child process that was killed, as `execFile` does at its time limit.
    const killed = field(record, 'killed') === true || typeof field(record, 'signal') === 'string';
    if (killed || field(record, 'timedOut') === true) return true;
  }
  // `fetch` reports any failure of the network as a TypeError with a cause.
  const fetchFailed = [...records].some((one) => field(one, 'name') === 'TypeError' && field(one, 'cause'));
  return !wasNeverSent(evidence) && (fetchFailed || codes.some((code) => NETWORK.test(code)));
}

/** Whether an error whose outcome is not unknown shows that nothing happened. Most errors show neither. */
export function showsNoEffect(evidence: Evidence): boolean {
  return evidence.statuses.length > 0 || wasNeverSent(evidence);
}

function isRefusal(status: number): boolean {
  return status < 500 ? !GAVE_UP.includes(status) : TURNED_AWAY.includes(status);
}

function wasNeverSent({ codes, records }: Evidence): boolean {
  return codes.some((code) => NEVER_SENT.test(code)) || [...records].some((one) => field(one, 'syscall') === 'connect');
}
