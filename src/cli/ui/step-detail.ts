import { type FilePart, type JournalEntry, type Sessions, textOf } from '../../index.js';
import { asText, type Json } from '../../support/json.js';
import { clip } from '../../support/text.js';
import type { CallItem, Item } from '../timeline.js';
import type { Received, Section } from './protocol.js';
import { Bytes, Refusal } from './replies.js';

/** No type that can hold a script or load anything, as SVG can. */
const RASTER = /^image\/(?:png|jpeg|gif|webp|avif)$/i;
/** More would stall the browser. */
const MAX_CHARS = 1_000_000;

/** What a step shows when it is opened, read from the entries that it was made of. */
export async function readStep(sessions: Sessions, sessionId: string, item: Item): Promise<Section[]> {
  const read = (position: number): Promise<JournalEntry> => entryAt(sessions, sessionId, position);
  const withFiles = (section: Section, entry: JournalEntry, position: number): Section => ({
    ...section,
    files: filesIn(entry).map(({ mediaType, data }, index) => ({
      mediaType,
      bytes: Buffer.byteLength(data, 'base64'),
      image: RASTER.test(mediaType) ? { sessionId, position, index } : undefined,
    })),
  });
  const entry = await read(item.position);
  if (item.kind !== 'call') {
    const [main, ...others] = sectionsOf(entry);
    return [withFiles(main, entry, item.position), ...others].filter(
      ({ value, files }) => value !== undefined || files.length > 0,
    );
  }

  const sections = [sectionOf('Input', inputIn(entry, item))];
  if (item.inputPosition !== undefined) {
    const changed = sectionOf('Input', inputIn(await read(item.inputPosition), item));
    sections.splice(0, 1, changed, sectionOf('Input as the model wrote it', inputIn(entry, item)));
  }
  if (item.resultPosition !== undefined) {
    const result = await read(item.resultPosition);
    const title = item.cause ? `Result (${item.cause})` : 'Result';
    sections.push(withFiles(sectionOf(title, outputIn(result)), result, item.resultPosition));
    if (result.type === 'result' && result.whole) sections.push(sectionOf('Result before it was cut', result.whole));
  }
  return sections;
}

export async function readImage(sessions: Sessions, { sessionId, position, index }: Received<'image'>): Promise<Bytes> {
  const file = filesIn(await entryAt(sessions, sessionId, position))[index];
  if (!file || !RASTER.test(file.mediaType)) throw new Refusal(404, 'not_found', 'There is no such image');
  return new Bytes(file.mediaType, Buffer.from(file.data, 'base64'));
}

async function entryAt(sessions: Sessions, sessionId: string, from: number): Promise<JournalEntry> {
  for await (const entry of sessions.entries(sessionId, { from })) return entry;
  throw new Refusal(404, 'not_found', 'This step is no longer in the store');
}

/** The first is the one that the entry's files belong to. */
function sectionsOf(entry: JournalEntry): [Section, ...Section[]] {
  switch (entry.type) {
    case 'run':
      return [
        sectionOf('Message', textOf(entry.content) || undefined),
        sectionOf('System prompt', entry.agent?.system),
        sectionOf('Tools', entry.agent?.tools.map(({ name }) => name).join(', ') || undefined),
      ];
    case 'message':
      return [sectionOf('Message', textOf(entry.content))];
    case 'reply': {
      const reasoning = entry.content.flatMap((part) => (part.type === 'reasoning' ? part.text : [])).join('\n');
      return [
        sectionOf('Reply', textOf(entry.content) || undefined),
        sectionOf('Reasoning', reasoning || undefined),
        sectionOf('Model call', { modelId: entry.modelId, finish: entry.finish, ...entry.usage }),
      ];
    }
    case 'outcome':
      return [sectionOf('Result', outputIn(entry))];
    case 'end':
      return [sectionOf('Ending', entry.ending)];
    default: {
      const { v, epoch, ms, at, ...fact } = entry;
      return [sectionOf('Journal entry', fact)];
    }
  }
}

function sectionOf(title: string, stored: unknown): Section {
  const value = stored as Json | undefined;
  const text = value === undefined ? '' : asText(value);
  return { title, value: text.length > MAX_CHARS ? clip(text, MAX_CHARS) : value, files: [] };
}

function inputIn(entry: JournalEntry, { callId }: CallItem): Json | undefined {
  if (entry.type !== 'reply') return 'input' in entry ? entry.input : undefined;
  return entry.content.flatMap((part) => (part.type === 'tool-call' && part.id === callId ? [part.input] : []))[0];
}

function outputIn(entry: JournalEntry): Json | undefined {
  if (entry.type !== 'outcome') return entry.type === 'result' ? entry.output : undefined;
  return entry.outcome.error === undefined ? entry.outcome.output : entry.outcome.error;
}

function filesIn(entry: JournalEntry): readonly FilePart[] {
  if ('content' in entry) return entry.content.filter((part) => part.type === 'file');
  const holder = entry.type === 'outcome' ? entry.outcome : entry;
  return ('files' in holder && holder.files) || [];
}
