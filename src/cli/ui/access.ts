import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Refusal } from './replies.js';

/** On every response. Trusted Types with no policy make it an error for any script to treat a text as HTML. */
export const SAFE_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
} as const;

/** Any port passes, so that the page works through an SSH tunnel. */
const LOOPBACK_HOST = /^(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?$/;

/** Refuses a request that another site made, or that came by a name which was pointed at this machine. */
export function checkSite({ headers: { host = '', origin } }: IncomingMessage): void {
  if (!LOOPBACK_HOST.test(host)) throw new Refusal(403, 'wrong_host', 'Open this page at 127.0.0.1 or localhost');
  if (origin !== undefined && origin !== `http://${host}`) {
    throw new Refusal(403, 'wrong_origin', 'Only the page itself may make requests');
  }
}

/** The token travels in a header. A cookie would also go to every other port of this machine. */
export function checkToken({ headers: { authorization = '' } }: IncomingMessage, token: string): void {
  const hash = (text: string): Buffer => createHash('sha256').update(text).digest();
  if (timingSafeEqual(hash(authorization), hash(`Bearer ${token}`))) return;
  throw new Refusal(401, 'wrong_token', 'Open the whole address that "loopwright ui" printed, with its token');
}
