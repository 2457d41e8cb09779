import * as z from 'zod';
import { type FilePart, printable, withFiles } from '../../index.js';
import { refusal } from './client.js';

const text = z.string().optional().catch(undefined);

const blockSchema = z
  .object({
    type: text,
    text,
    data: text,
    mimeType: text,
    resource: z.object({ uri: text, text, blob: text, mimeType: text }).optional().catch(undefined),
  })
  .catch({});

const resultSchema = z.object({
  content: z.array(z.unknown()).catch([]),
  structuredContent: z.unknown().optional(),
  /** Servers of the protocol's first version answer with this alone. */
  toolResult: z.unknown().optional(),
  isError: z.boolean().catch(false),
});

/** A file that a provider refuses would stay in the history and fail every later request, so only these are passed on. */
const SHOWN_TYPES: readonly string[] = ['image/png', 'image/jpeg', 'image/gif', 'image/webp', 'application/pdf'];

const base64 = z.base64().min(1);

/** What a tool returns for a call's result. Throws if the server marked it as an error. */
export function readResult(result: unknown): unknown {
  const { content, toolResult, structuredContent = toolResult, isError } = resultSchema.parse(result);
  const lines: string[] = [];
  const files: Omit<FilePart, 'type'>[] = [];
  for (const raw of content) {
    const block = blockSchema.parse(raw);
    const { resource } = block;
    const data = resource?.blob ?? block.data;
    const mediaType = (resource ?? block).mimeType?.toLowerCase() ?? 'unknown';
    if (resource?.uri) lines.push(`[resource ${resource.uri}]`);
    if (data === undefined) lines.push(resource?.text ?? block.text ?? JSON.stringify(raw));
    else if (SHOWN_TYPES.includes(mediaType) && base64.safeParse(data).success) files.push({ mediaType, data });
    else lines.push(`[a file of type ${printable(mediaType)} was left out]`);
  }

  const said = lines.join('\n');
  if (isError) throw refusal(said || JSON.stringify(structuredContent) || 'The server gave no reason');
  const output = structuredContent === undefined ? said : withStructure(said, structuredContent);
  return files.length > 0 ? withFiles(output, files) : output;
}

/** Servers should repeat their structured result as text, and most do. The model is shown it once either way. */
function withStructure(said: string, structured: unknown): unknown {
  const bare = (json: string): string => json.replace(/\s/g, '');
  if (bare(said) === '' || bare(said) === bare(JSON.stringify(structured))) return structured;
  const values = Object.values(Object(structured));
  return values.length === 1 && values[0] === said ? said : { text: said, structuredContent: structured };
}
