import type {
  LanguageModelV3FilePart,
  LanguageModelV3TextPart,
  LanguageModelV3ToolResultOutput,
} from '@ai-sdk/provider';
import type { FilePart } from '../../../index.js';
import type { Dialect } from './dialect.js';

export type UserPart = LanguageModelV3TextPart | LanguageModelV3FilePart;

type ResultPart = Extract<LanguageModelV3ToolResultOutput, { type: 'content' }>['value'][number];

const TEXT_TYPE = /^text\/|^application\/(json|xml|yaml)$|\+(json|xml)$/;

/** A file in a form that the model takes. One that a provider refuses would fail every later request of the session. */
export function toUserFile(file: FilePart, dialect: Dialect, warn: (message: string) => void): UserPart {
  const mediaType = file.mediaType.replace(/;.*/s, '').trim().toLowerCase().replace('image/jpg', 'image/jpeg');
  const { mediaTypes, maxImageChars, spec } = dialect;
  const leftOut = (why: string): UserPart => {
    const note = `A file of type ${mediaType} was left out, because ${why}.`;
    warn(note);
    return { type: 'text', text: `[${note}]` };
  };
  const isRead = isAmong(mediaType, mediaTypes);
  if (!isRead && !TEXT_TYPE.test(mediaType)) return leftOut('the model cannot read that type');
  if (mediaType.startsWith('image/') && file.data.length > maxImageChars) {
    return leftOut(`it is over ${maxImageChars} characters of base64`);
  }
  const binary = decoded(file.data);
  if (!binary) return leftOut('its data is empty or is not base64');
  if (isRead) {
    // The one difference between the specs' prompts: v4 tags its file data. Our types are those of v3.
    const data = spec === 'v4' ? ({ type: 'data', data: file.data } as never) : file.data;
    return { type: 'file', mediaType, data };
  }
  const bytes = Uint8Array.from(binary, (char) => char.charCodeAt(0));
  return { type: 'text', text: `[A file of type ${mediaType}:]\n${new TextDecoder().decode(bytes)}` };
}

export function isAmong(mediaType: string, patterns: readonly string[]): boolean {
  return [mediaType, mediaType.replace(/\/.*/s, '/*'), '*/*'].some((pattern) => patterns.includes(pattern));
}

function decoded(base64: string): string | undefined {
  try {
    return atob(base64);
  } catch {
    return undefined;
  }
}

/** The same part inside a tool result, where v3 names files otherwise. */
export function toResultPart(part: UserPart, { spec }: Dialect): ResultPart {
  if (part.type === 'text' || spec === 'v4') return part as ResultPart;
  const { mediaType, data } = part;
  return { type: mediaType.startsWith('image/') ? 'image-data' : 'file-data', mediaType, data: data as string };
}
