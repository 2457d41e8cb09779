import { type Evidence, field } from './evidence.js';

/** Time ran out, somebody gave up, or the connection broke while the request may have been on its way. */
const INTERRUPTED = new Set([
  ...['timeout', 'timeout_error', 'DEADLINE_EXCEEDED', 'ETIMEDOUT', 'ESOCKETTIMEDOUT', 'ERR_SOCKET_TIMEOUT'],
  ...['UND_ERR_CONNECT_TIMEOUT', 'UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT'],
  ...['ABORT_ERR', 'ERR_CANCELED', 'UND_ERR_ABORTED', 'ECONNABORTED'],
  ...['ECONNRESET', 'ENETRESET', 'EPIPE', 'UND_ERR_SOCKET', 'UND_ERR_RES_CONTENT_LENGTH_MISMATCH', 'ConnectionClosed'],
  ...['ERR_STREAM_PREMATURE_CLOSE', 'ERR_SOCKET_CLOSED', 'ERR_HTTP2_STREAM_ERROR', 'ERR_HTTP2_STREAM_CANCEL'],
  ...['ERR_HTTP2_SESSION_ERROR', 'ERR_HTTP2_GOAWAY_SESSION'],
  // PostgreSQL: connection failure, transaction resolution unknown, shut down.
  ...['08006', '08007', '57P01'],
]);

/** `TimeoutError`, `AbortError`, and the likes of `APIConnectionTimeoutError`; or a response that broke off. */
const INTERRUPTED_NAME = /(Timeout|Abort)(Error|Exception)$|^HPE_/;

/** A socket's code, quoted by an error that did not keep its cause. */
const QUOTED_CODE = /\b(ECONNRESET|ECONNABORTED|ETIMEDOUT|EPIPE)\b/;

/** A server gave up on the request, or a gateway lost sight of the server behind it. */
const INTERRUPTED_STATUS = new Set([408, 499, 502, 504, 520, 524]);

/** Failures of the network that do not say how far the request got. */
const NETWORK = new Set([
  'APIConnectionError',
  'NetworkError',
  'ERR_NETWORK',
  'EHOSTUNREACH',
  'ENETUNREACH',
  'ENETDOWN',
]);

/** The whole messages with which `fetch`, in each runtime, and some drivers report the same without a code. */
const NETWORK_MESSAGE =
  /^(fetch failed|failed to fetch|load failed|terminated|network error|networkerror when attempting to fetch resource|socket hang up|other side closed|premature close|connection (error|terminated( unexpectedly)?)|(request|query read) (timed out|timeout))\.?$/i;

/** No connection was made: it was refused, the name did not resolve, or the certificate was not accepted. */
const NEVER_SENT =
  /^(ECONNREFUSED|ConnectionRefused|ENOTFOUND|EAI_\w+|ERR_INVALID_URL)$|(^|_)CERT(_|$)|^UNABLE_TO_VERIFY_/;

/** The Model Context Protocol's codes for a closed connection and a request that timed out. */
const MCP_INTERRUPTED: readonly unknown[] = [-32000, -32001];

/** Whether the request may have been carried out although it failed. In doubt, it may. */
export function isOutcomeUnknown({ codes, messages, status, records, partial }: Evidence): boolean {
  if (partial || INTERRUPTED_STATUS.has(status ?? 0)) return true;
  if (codes.some((code) => INTERRUPTED.has(code) || INTERRUPTED_NAME.test(code))) return true;
  if (messages.some((text) => QUOTED_CODE.test(text))) return true;

  let neverSent = codes.some((code) => NEVER_SENT.test(code));
  for (const record of records) {
    if (field(record, 'name') === 'McpError' && MCP_INTERRUPTED.includes(field(record, 'code'))) return true;
    // A child process that was killed, as `execFile` does at its time limit.
    if (field(record, 'killed') === true || field(record, 'timedOut') === true) return true;
    neverSent ||= field(record, 'syscall') === 'connect';
  }
  return !neverSent && (codes.some((code) => NETWORK.has(code)) || messages.some((text) => NETWORK_MESSAGE.test(text)));
}
