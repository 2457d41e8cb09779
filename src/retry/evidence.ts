/** What an error, its causes and the response bodies that they carry say, outermost first. */
export interface Evidence {
  /** Codes, types, names and class names. The official SDKs tell some errors apart by class alone. */
  readonly codes: string[];
  readonly messages: string[];
  /** HTTP error statuses. */
  readonly statuses: number[];
  /** Response headers, by lower-case name. */
  readonly headers: Map<string, string>;
  /** Every object that was read. */
  readonly records: Set<Fields>;
  /** An error lay beyond the limit of the search. */
  partial: boolean;
}

export type Fields = { readonly [key: string]: unknown };

const MAX_RECORDS = 200;
const MAX_MESSAGE_CHARS = 4_000;
const MAX_BODY_CHARS = 100_000;

/** Where the common clients keep a cause, a response or a part of its body. */
const NESTED = [
  ...['cause', 'lastError', 'errors', 'error', 'original', 'originalError', 'detail'],
  ...['response', 'responseBody', 'body', 'data', '$metadata', 'details', 'violations', 'parameters'],
  // OpenRouter passes on the error and the headers of the provider behind it.
  ...['metadata', 'raw'],
];
const CODES = ['code', 'error_code', 'type', 'status', 'name'];
const STATUSES = ['status', 'statusCode', 'httpStatusCode', 'error_code', 'code'];

/** Reads any thrown value. It is bounded, safe against cycles, and never throws. */
export function gatherEvidence(error: unknown): Evidence {
  const evidence: Evidence = {
    codes: [],
    messages: [],
    statuses: [],
    headers: new Map(),
    records: new Set(),
    partial: false,
  };
  attempt(() => enqueue(evidence, typeof error === 'string' ? { message: error } : error));
  // A set's iterator also visits what is added on the way, which makes this a breadth-first search.
  for (const record of evidence.records) read(evidence, record);
  return evidence;
}

/** A record's field, or `undefined` if its getter throws. */
export function field(record: Fields, key: string): unknown {
  return attempt(() => record[key]);
}

function read(evidence: Evidence, record: Fields): void {
  for (const code of [...CODES.map((key) => field(record, key)), attempt(() => record.constructor.name)]) {
    if (typeof code === 'string') evidence.codes.push(code);
  }
  for (const key of STATUSES) {
    const status = attempt(() => Number(record[key])) ?? 0;
    if (status >= 400 && status <= 599) evidence.statuses.push(status);
  }
  for (const key of ['headers', 'responseHeaders']) attempt(() => readHeaders(evidence.headers, record[key]));
  for (const key of ['message', ...NESTED]) attempt(() => follow(evidence, record[key]));
}

function follow(evidence: Evidence, value: unknown): void {
  if (typeof value !== 'string') {
    enqueue(evidence, value);
    return;
  }
  evidence.messages.push(value.slice(0, MAX_MESSAGE_CHARS));
  // Google's client puts the whole body in the message, after a few words of its own.
  const start = value.length <= MAX_BODY_CHARS ? value.search(/[[{]\s*["{]/) : -1;
  if (start >= 0) enqueue(evidence, JSON.parse(value.slice(start)));
}

function enqueue(evidence: Evidence, value: unknown): void {
  for (const item of Array.isArray(value) ? value : [value]) {
    if (typeof item !== 'object' || item === null || evidence.records.has(item)) continue;
    if (evidence.records.size < MAX_RECORDS) evidence.records.add(item);
    else if ('stack' in item) evidence.partial = true;
  }
}

function readHeaders(into: Map<string, string>, headers: unknown): void {
  if (typeof headers !== 'object' || headers === null) return;
  const entries = Symbol.iterator in headers ? (headers as Iterable<[string, unknown]>) : Object.entries(headers);
  for (const [name, value] of entries) {
    const key = name.toLowerCase();
    if (value !== undefined && value !== null && !into.has(key)) into.set(key, String(value).trim());
  }
}

/** Thrown values are foreign: a getter may throw and a body may not be JSON. Neither may hide the rest. */
function attempt<Value>(work: () => Value): Value | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
