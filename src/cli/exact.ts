// What a person approves must be what they saw or typed. The command and the page share these rules.
import type { Json } from '../support/json.js';

/** Characters that draw nothing, pass for a space or reorder their neighbours, except the joints of an emoji. */
const HIDDEN =
  /((?:(?![\n\t ]|(?<=\p{Extended_Pictographic})\uFE0F|(?<=\p{Extended_Pictographic}[\uFE0F\p{Emoji_Modifier}]?)\u200D\p{Extended_Pictographic})[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]){1,64})/u;

/** Cuts a text so that the pieces at odd indexes are its hidden characters. */
export function splitHidden(text: string): string[] {
  return text.split(HIDDEN);
}

/** All of a text as JSON's `\u` escapes. */
export function escaped(text: string): string {
  return text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A value as indented JSON, in which each hidden character shows as its escape. */
export function exactJson(value: Json | object): string {
  return splitHidden(JSON.stringify(value, null, 2))
    .map((piece, index) => (index % 2 ? escaped(piece) : piece))
    .join('');
}

/** Like `JSON.parse`, but it throws for a whole number that it would change. */
export function parseExactJson(text: string): Json {
  return JSON.parse(text, (_, value) => {
    if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    throw new Error('A number this large would lose digits, so write it as a string');
  });
}
