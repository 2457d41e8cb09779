// Files and tool outputs in the AI SDK's many forms, read into ours.

import type { FilePart, Json, JsonObject, ToolMessage } from '../../../index.js';
import { isObject, toJson } from '../../../support/json.js';
import { printable } from '../../../support/text.js';
import { base64Of } from '../base64.js';

/** A part of any of the AI SDK's messages, before it has been checked. */
export type Fields = Readonly<Record<string, unknown>>;

const DATA_URL = /^data:([^,;]*)(?=[,;])[^,]*?(;base64)?,/i;
const BASE64 = /^[\w+/\s-]*={0,2}$/;

/** An image whose type is not given, by its first bytes in base64. */
const IMAGE_TYPES = Object.entries({ iVBOR: 'image/png', '/9j/': 'image/jpeg', R0lG: 'image/gif', UklG: 'image/webp' });

/** A part's provider data, with more of this library's own under its key. */
export function withLabel(data: unknown, label: JsonObject | undefined): Json | undefined {
  if (!label) return isObject(data) ? toJson(data) : undefined;
  return toJson({ ...Object(data), loopwright: { ...Object(data).loopwright, ...label } });
}

/** Throws for a file that is only a link. Nothing is fetched, since the link may come from anyone. */
export function readFile(part: Fields): FilePart {
  let source = part.data ?? part.image ?? part.url;
  if (isObject(source) && 'type' in source)
    source = source.data ?? source.url ?? (source.type === 'text' && new TextEncoder().encode(String(source.text)));
  if (source instanceof ArrayBuffer) source = new Uint8Array(source);
  let data = source instanceof URL ? source.href : base64Of(source);
  const [head, typeInUrl, isBase64] = DATA_URL.exec(data ?? '') ?? [];
  if (data && head) data = isBase64 ? data.slice(head.length) : percentToBase64(data.slice(head.length));
  if (!data || !BASE64.test(data) || (source === part.url && !head))
    throw new Error('a file must hold its bytes, as a data URL does, and not a link to them');

  const given = typeof part.mediaType === 'string' && /\/[^*]/.test(part.mediaType) ? part.mediaType : typeInUrl;
  const mediaType = given || IMAGE_TYPES.find(([start]) => data.startsWith(start))?.[1];
  if (!mediaType) throw new Error('a file has no mediaType');
  const label = typeof part.filename === 'string' ? { filename: part.filename } : undefined;
  const providerData = withLabel(part.providerOptions, label);
  return { type: 'file', mediaType, data, ...(providerData && { providerData }) };
}

function percentToBase64(text: string): string {
  const bytes = atob(base64Of(new TextEncoder().encode(text)) as string);
  return btoa(bytes.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))));
}

export function readToolOutput(given: unknown): Pick<ToolMessage, 'status' | 'output' | 'files'> {
  const { type, value, reason } = Object(given) as Fields;
  if (type === 'text' || type === 'json') return { status: 'ok', output: toJson(value) };
  if (type === 'error-text' || type === 'error-json') return { status: 'error', output: toJson(value) };
  if (type === 'execution-denied') return { status: 'denied', output: String(reason ?? 'Denied by the user.') };
  if (type !== 'content') throw new Error(`a tool's output has the unknown type ${printable(String(type))}`);
  const parts = value as Fields[];
  const output = parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
  const files = parts.filter((part) => part.type !== 'text' && part.type !== 'custom').map(readFile);
  return { status: 'ok', output, ...(files.length > 0 && { files }) };
}
