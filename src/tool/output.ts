import * as z from 'zod';
import { fileSchema } from '../model/history.js';
import type { FilePart } from '../model/message.js';
import { asText, isObject, type Json, toJson } from '../support/json.js';
import { describeIssues } from '../support/options.js';
import { clip } from '../support/text.js';

const FILES: unique symbol = Symbol.for('loopwright.files');

/** In base64 characters, for one result. Providers refuse requests not much larger. */
const MAX_FILE_CHARS = 20_000_000;

const filesSchema = z.array(fileSchema);

/** A tool's return value with images or documents for the model to look at. Their `data` is base64. */
export function withFiles(output: unknown, files: readonly Omit<FilePart, 'type'>[]): unknown {
  return { output, [FILES]: files.map((file) => ({ ...file, type: 'file' })) };
}

/** Copies what a tool returned into JSON, capped at `maxChars`. Throws if it cannot be done. */
export function readOutput(returned: unknown, maxChars: number): { output: Json; files?: FilePart[] } {
  if (!isObject(returned) || !(FILES in returned)) return { output: capped(toJson(returned), maxChars) };

  const output = capped(toJson(returned.output), maxChars);
  const parsed = filesSchema.safeParse(returned[FILES]);
  if (!parsed.success) throw new TypeError(`files.${describeIssues(parsed.error.issues)}`);
  const files = parsed.data;
  const fileChars = files.reduce((sum, file) => sum + file.data.length, 0);
  if (fileChars <= MAX_FILE_CHARS)
    return files.length > 0 ? { output, files: filesSchema.parse(toJson(files)) } : { output };
  return { output: `${asText(output)}\n[files left out: ${fileChars} base64 characters, over ${MAX_FILE_CHARS}]` };
}

export function capped(output: Json, maxChars: number): Json {
  if (typeof output !== 'string' && typeof output !== 'object') return output;
  const text = asText(output);
  return text.length > maxChars ? clip(text, maxChars) : output;
}
