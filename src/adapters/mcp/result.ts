import * as z from 'zod/mini';
import { type FilePart, withFiles } from '../../index.js';
import { canonicalJson, toJson } from '../../support/json.js';
import { parse } from '../../support/options.js';
import { printable } from '../../support/text.js';
import { refusal } from './client.js';

const text = z.catch(z.optional(z.string()), undefined);

const blockSchema = z.catch(
  z.object({
    type: text,
    text,
    data: text,
    mimeType: text,
    resource: z.catch(z.optional(z.object({ uri: text, text, blob: text, mimeType: text })), undefined),
  }),
  {},
);

const resultSchema = z.object({
  content: z.catch(z.array(z.unknown()), []),
  structuredContent: z.optional(z.unknown()),
  /** Servers of the protocol's first version answer with this alone. */
  toolResult: z.optional(z.unknown()),
  isError: z.catch(z.boolean(), false),
});

/** A file that a provider refuses would stay in the history and fail every later request, so only these are passed on. */
const SHOWN_TYPES: readonly string[] = ['image/png', 'image/jpeg', 'image/gif', 'image/webp', 'application/pdf'];

const base64 = z.base64().check(z.minLength(1));

/** Shorter data costs little to show twice, and could be part of other text by chance. */
const MIN_PAYLOAD_CHARS = 64;

/** What a tool returns for a call's result. Throws if the server marked it as an error. */
export function readResult(result: unknown): unknown {
  const { content, toolResult, structuredContent = toolResult, isError } = parse(resultSchema, result);
  const lines: string[] = [];
  const files: Omit<FilePart, 'type'>[] = [];
  const payloads: string[] = [];
  for (const raw of content) {
    const block = parse(blockSchema, raw);
    const { resource } = block;
    const data = resource?.blob ?? block.data;
    if (resource?.uri) lines.push(`[resource ${resource.uri}]`);
    if (data === undefined) {
      lines.push(resource?.text ?? block.text ?? JSON.stringify(raw));
      continue;
    }
    const mimeType = (resource ?? block).mimeType?.toLowerCase() ?? 'unknown';
    const mediaType = mimeType.replace(/\s*;.*/s, '');
    const isBase64 = base64.safeParse(data).success;
    if (isBase64 && data.length >= MIN_PAYLOAD_CHARS) payloads.push(data);
    if (isBase64 && SHOWN_TYPES.includes(mediaType)) files.push({ mediaType, data });
    else lines.push((resource && textIn(data, mimeType)) ?? `[a file of type ${printable(mediaType)} was left out]`);
  }

  const withoutPayloads = (text: string): string =>
    payloads.reduce((rest, data) => rest.split(data).join('[the data of a file in this result]'), text);
  const said = withoutPayloads(lines.join('\n'));
  const json = structuredContent === undefined ? undefined : withoutPayloads(JSON.stringify(structuredContent));
  if (isError) throw refusal(said || json || 'The server gave no reason');
  const isRepeat = json === undefined || (content.length > 0 && onlyHolds(structuredContent, content));
  const output = isRepeat ? said : withStructure(said, JSON.parse(json));
  return files.length > 0 ? withFiles(output, files) : output;
}

/** A blob's text, if its type says that it is text or its bytes do. Servers often label text as `octet-stream`. */
function textIn(blob: string, mimeType: string): string | undefined {
  const isDeclared = mimeType.startsWith('text/');
  const [, charset = 'utf-8'] = /;\s*charset="?([\w-]+)/.exec(mimeType) ?? [];
  try {
    const bytes = Uint8Array.from(atob(blob), (char) => char.charCodeAt(0));
    const text = new TextDecoder(charset, { fatal: !isDeclared }).decode(bytes);
    return isDeclared || !/[^\P{Cc}\t\r\n]/u.test(text) ? text : undefined;
  } catch {
    return undefined;
  }
}

/** Whether a structured result is the content blocks over again, under one key. */
function onlyHolds(structured: unknown, content: unknown[]): boolean {
  return canonicalJson(toJson(Object.values(Object(structured)))) === canonicalJson(toJson([content]));
}

/** Servers should repeat their structured result as text, and most do. The model is shown it once either way. */
function withStructure(said: string, structured: unknown): unknown {
  const bare = (json: string): string => json.replace(/\s/g, '');
  if (bare(said) === '' || bare(said) === bare(JSON.stringify(structured))) return structured;
  const values = Object.values(Object(structured));
  return values.length === 1 && values[0] === said ? said : { text: said, structuredContent: structured };
}
