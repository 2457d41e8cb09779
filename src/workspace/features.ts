import { describeError, printable } from '../index.js';

/** One entry of FEATURES.json. */
export interface Feature {
  readonly id: string;
  readonly description: string;
  readonly status: 'passing' | 'failing';
  /** The day on which it was seen to pass, as `2026-03-20`. */
  readonly verified: string | null;
}

type Row = Record<string, unknown>;

const MAX_FEATURES = 10_000;

/** Reads the text of FEATURES.json. Throws a `SyntaxError` that names the entry and the cause. */
export function parseFeatures(text: string): Feature[] {
  const ids = new Set<string>();
  return rowsOf(text).map((row, index) => {
    try {
      const feature = featureOf(row);
      if (ids.has(feature.id)) throw new Error(`the id ${shown(feature.id)} is used twice`);
      ids.add(feature.id);
      return feature;
    } catch (error) {
      throw new SyntaxError(`entry ${index + 1}: ${describeError(error)}`);
    }
  });
}

/** The text of FEATURES.json with some features' fields changed. Fields that the agent added are kept. */
export function withChanges(text: string, changes: ReadonlyMap<string, Partial<Feature>>): string {
  const rows = rowsOf(text) as Row[];
  for (const row of rows) {
    for (const [name, value] of Object.entries(changes.get(featureOf(row).id) ?? {})) row[keyOf(row, name)] = value;
  }
  return `${JSON.stringify(rows, null, 2)}\n`;
}

function rowsOf(text: string): unknown[] {
  if (text.trim() === '') throw new SyntaxError('the file is empty; expected a JSON list of features');
  const rows: unknown = JSON.parse(text.trimStart());
  if (!Array.isArray(rows)) throw new SyntaxError('expected a JSON list of features at the top level');
  if (rows.length > MAX_FEATURES) throw new SyntaxError(`it has more than ${MAX_FEATURES} features`);
  return rows;
}

function featureOf(row: unknown): Feature {
  if (typeof row !== 'object' || row === null || Array.isArray(row)) throw new Error('expected an object');
  const field = (name: string): unknown => (row as Row)[keyOf(row as Row, name)];
  const text = (name: string): string => {
    const value = field(name);
    if ((typeof value === 'string' && value.trim() !== '') || typeof value === 'number') return String(value).trim();
    throw new Error(`"${name}" must be text, and is ${shown(value)}`);
  };
  const id = text('id');
  const status = text('status').toLowerCase();
  if (status !== 'passing' && status !== 'failing') {
    throw new Error(`"status" must be "passing" or "failing", and is ${shown(field('status'))}`);
  }
  return { id, description: text('description'), status, verified: dayOf(field('verified')) };
}

/** The row's own spelling of a key. */
function keyOf(row: Row, name: string): string {
  const [key = name, other] = Object.keys(row).filter((own) => own.trim().toLowerCase() === name);
  if (other) throw new Error(`it has both ${shown(key)} and ${shown(other)}`);
  return key;
}

function dayOf(value: unknown): string | null {
  const text = typeof value === 'string' ? value.trim() : value;
  if (text === null || text === undefined || text === '') return null;
  const [year, month, day] = typeof text === 'string' && text.length < 64 ? dateParts(text) : [];
  const date = new Date(`${month} ${day} ${year} UTC`);
  if (day && date.getUTCDate() === Number(day)) return date.toISOString().slice(0, 10);
  throw new Error(`"verified" must be a date such as "2026-03-20", or null, and is ${shown(value)}`);
}

/** The year, month and day of a spelling that can mean only one day. */
function dateParts(text: string): (string | undefined)[] {
  const yearFirst = /^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)/.exec(text);
  if (yearFirst) return yearFirst.slice(1);
  const [, a = '', b = '', year] = /^(\d\d?|[a-z]+)[-/., ]+(\d\d?|[a-z]+)[-/., ]+(\d{4})$/i.exec(text) ?? [];
  const isDay = (day: string, month: string): boolean => Number(day) > 12 || day === month || /^\D/.test(month);
  return isDay(a, b) ? [year, b, a] : isDay(b, a) ? [year, a, b] : [];
}

function shown(value: unknown): string {
  return value === undefined ? 'missing' : printable(JSON.stringify(value), 80);
}
