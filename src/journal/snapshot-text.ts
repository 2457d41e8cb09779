import { hash } from '../support/hash.js';
import { canonicalJson, type Json } from '../support/json.js';
import type { Position } from './pages.js';
import type { Entry } from './store.js';

/** Raise it whenever a fold, or what it saves, changes. Snapshots of another version are passed over. */
const SNAPSHOT_VERSION = 4;

/** What a snapshot says of itself, in its first line. */
export interface Header extends Position {
  /** Of the last entry folded. A journal that was restored from a backup may have another there. */
  readonly lastEntry: string;
  /** The number of the latest run, or 0 for a trigger's records. */
  readonly run: number;
  /** The weight of all entries folded, and of the state. */
  readonly bytes: number;
  readonly stateBytes: number;
  /** How many older snapshots are kept, and the journal's weight at the last of them. */
  readonly kept: number;
  readonly keptBytes: number;
  /** The names of the texts that are stored beside it. Each ends in the hash of its text. */
  readonly parts: readonly string[];
}

export function entryHash(entry: Entry): string {
  return hash(canonicalJson(JSON.parse(JSON.stringify(entry)) as Json));
}

/** `body` is the state as JSON. */
export function snapshotText(header: Header, body: string): string {
  const checked = `${JSON.stringify(header)}\n${body}`;
  return `${JSON.stringify([SNAPSHOT_VERSION, hash(checked)])}\n${checked}`;
}

/** `undefined` for one that is missing, torn, changed or of another version. */
export function readSnapshot(text: string | undefined): { header: Header; body: string } | undefined {
  if (typeof text !== 'string') return undefined;
  const checked = text.slice(text.indexOf('\n') + 1);
  if (!text.startsWith(`${JSON.stringify([SNAPSHOT_VERSION, hash(checked)])}\n`)) return undefined;
  const end = checked.indexOf('\n');
  return { header: JSON.parse(checked.slice(0, end)), body: checked.slice(end + 1) };
}
