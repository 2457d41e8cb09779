import * as z from 'zod/mini';
import { fileSchema } from '../model/history.js';
import type { FilePart } from '../model/message.js';
import { asText, isObject, type Json, toJson } from '../support/json.js';
import { describeIssues, safeParse } from '../support/options.js';
import { clip } from '../support/text.js';

const FILES: unique symbol = Symbol.for('loopwright.files');

/** In base64 characters, for one result. Providers refuse requests not much larger. */
const MAX_FILE_CHARS = 20_000_000;

/** How much of a clipped result the journal keeps. */
const MAX_WHOLE_CHARS = 1_000_000;

const filesSchema = z.array(fileSchema);

/**
 * A tool's return value with images or documents for the model to look at. Their `data` is base64. Past 20,000,000
 * characters of it in one result, the files are left out, with a note.
 */
export function withFiles(output: unknown, files: readonly Omit<FilePart, 'type'>[]): unknown {
  return { output, [FILES]: files.map((file) => ({ ...file, type: 'file' })) };
}

/** A result's output, cut to its limit. If anything was cut, `whole` has more of it. */
export interface Capped {
  readonly output: Json;
  readonly whole?: string | undefined;
}

/** Copies what a tool returned into JSON, capped at `maxChars`. Throws if it cannot be done. */
export function readOutput(returned: unknown, maxChars: number): Capped & { files?: FilePart[] } {
  if (!isObject(returned) || !(FILES in returned)) return capped(toJson(returned), maxChars);

  const own = capped(toJson(returned.output), maxChars);
  const parsed = safeParse(filesSchema, returned[FILES]);
  if (!parsed.success) throw new TypeError(`files.${describeIssues(parsed.error.issues)}`);
  const files = parsed.data;
  const fileChars = files.reduce((sum, file) => sum + file.data.length, 0);
  if (fileChars <= MAX_FILE_CHARS) return files.length > 0 ? { ...own, files: filesSchema.parse(toJson(files)) } : own;
  const note = `[files left out: ${fileChars} base64 characters, over ${MAX_FILE_CHARS}]`;
  return { ...own, output: `${asText(own.output)}\n${note}` };
}

export function capped(output: Json, maxChars: number): Capped {
  if (typeof output !== 'string' && typeof output !== 'object') return { output };
  const text = asText(output);
  if (text.length <= maxChars) return { output };
  return { output: clip(text, maxChars), whole: maxChars < MAX_WHOLE_CHARS ? clip(text, MAX_WHOLE_CHARS) : undefined };
}
