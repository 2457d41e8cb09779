import { describeError } from '../index.js';
import { isObject } from '../support/json.js';
import { printable } from '../support/text.js';
import { dayOf } from './dates.js';
import type { Task } from './task.js';
import { boxOf, priorityOf, type State, stateOf } from './task-words.js';

/** One entry of the feature list. */
export interface Feature {
  /** For an entry with no id, its name or else its description. */
  readonly id: string;
  /** What a user can do, in words that can be tested. */
  readonly description: string;
  /** Whether it works, whichever words the file has for that. */
  readonly status: 'passing' | 'failing';
  /** The day on which it was seen to pass, as `2026-03-20`. */
  readonly verified: string | null;
}

/** What is written back to an entry. */
export type FeatureChange = Partial<Pick<Feature, 'verified'>> & { status?: 'failing'; setAside?: string };

type Row = Record<string, unknown>;

interface Entry {
  readonly feature: Feature;
  readonly state: State;
  readonly row: Row;
  readonly index: number;
}

const MAX_FEATURES = 10_000;
const LISTS = /^(?:features|feature_?list|(?:user_?)?stories|tasks|items|tests)$/i;
const GROUPS = /^(?:categories|phases|epics|milestones|modules)$/i;
const FLAGS = ['passes', 'passing', 'passed', 'done', 'complete', 'completed', 'implemented'];
const SCALAR = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|[^\s"{}[\],:]+/g;

/**
 * Reads the text of a JSON feature list, such as `FEATURES.json`, `feature_list.json` or `prd.json`, in any letter case.
 * Throws a `SyntaxError` that names the entry and the cause.
 *
 * | What | Spellings |
 * | --- | --- |
 * | The list | The whole file, or `features`, `userStories`, `stories`, `tasks`, `items` or `tests`, also inside `epics`, `phases` or `categories` |
 * | Description | `description`, else `title` or `name` |
 * | Id | `id`, else `name`, `title` or the description. With no `id`, rewording that field counts as deleting the feature |
 * | Passing | `true` in `passes`, `done` or `complete`. With no such field, a `status` of `passing`, or a word that `parseTasks` reads as done |
 * | `verified` | `null`, or a date in any spelling that can mean only one day |
 *
 * An entry whose status is `cancelled` is left out. When a workspace sets a feature back, it changes that value alone,
 * in the file's own words and in one step. If the file was edited meanwhile, the change waits for the next review.
 */
export function parseFeatures(text: string): Feature[] {
  return entriesOf(text).map(({ feature }) => feature);
}

/** The features as tasks, in the same order, for a project that has no task file. */
export function featureTasks(text: string): Task[] {
  return entriesOf(text).map(({ feature, state, row, index }) => {
    const priority = textOf(row, 'priority') ?? '';
    return {
      title: feature.id === feature.description ? feature.id : `${feature.id}: ${feature.description}`,
      line: index + 1,
      status: state === 'done' || state === 'in-progress' ? state : 'pending',
      priority: /^-?[\d.]+$/.test(priority) ? Number(priority) : (priorityOf(priority) ?? 2),
      needsUser: state === 'waiting',
      setAside: state !== 'done' && Boolean(field(row, 'setAside')),
    };
  });
}

/** The text with some features changed, in the file's own words. Every other character stays as it is. */
export function withChanges(text: string, changes: ReadonlyMap<string, FeatureChange>): string {
  const entries = entriesOf(text);
  // The same JSON, with the place of each value for the value.
  const places = rowsOf(
    text.replace(SCALAR, (all, isKey, at) => (isKey ? all : `"${at} ${at + all.length}"`)),
  ) as Row[];
  const openWord = entries.map(({ state, row }) => state === 'pending' && field(row, 'status')).find(Boolean);
  const edits: [start: number, end: number, text: string][] = [];
  for (const { feature, row, index } of entries) {
    const { status, verified, setAside } = changes.get(feature.id) ?? {};
    const flag = flagOf(row);
    const word = String(field(row, 'status'));
    const placeOf = (name: string): number[] =>
      String(field(places[index] as Row, name))
        .split(' ')
        .map(Number);
    const set = (name: string, value: unknown): void => {
      const isNew = field(row, name) === undefined;
      const [start = 0, end = 0] = placeOf(isNew ? (flag ?? 'status') : name);
      const [, gap = '', colon = ':'] =
        /(\s*)"[^"]*"(\s*:\s*)$/.exec(text.slice(Math.max(0, start - 200), start)) ?? [];
      const json = JSON.stringify(value);
      edits.push(isNew ? [end, end, `,${gap}"${name}"${colon}${json}`] : [start, end, json]);
    };
    if (status && flag) set(flag, false);
    if (status && statusOf(word) === 'done')
      set('status', /^\s*passing/i.test(word) ? status : (openWord ?? 'pending'));
    const takesDate = field(row, 'verified') !== undefined || (verified && /^\s*\[/.test(text));
    if (verified !== undefined && isOwnForm(row) && takesDate) set('verified', verified);
    if (setAside) set('setAside', setAside);
  }
  edits.sort(([a], [b]) => a - b);
  const pieces = edits.map(([start, , value], at) => text.slice(edits[at - 1]?.[1] ?? 0, start) + value);
  return pieces.join('') + text.slice(edits.at(-1)?.[1] ?? 0);
}

function entriesOf(text: string): Entry[] {
  const ids = new Set<string>();
  return rowsOf(text).flatMap((row, index) => {
    try {
      if (!isObject(row)) throw new Error('expected an object');
      const own = textOf(row, 'id');
      const description = textOf(row, 'description', 'title', 'name', 'feature', 'story', 'task');
      if (!description) throw new Error(`"description" must be text, and is ${shown(field(row, 'description'))}`);
      if (own && ids.has(own)) throw new Error(`the id ${shown(own)} is used twice`);
      const name = own ?? textOf(row, 'name', 'title') ?? description;
      const id = ids.has(name) ? `${name} (entry ${index + 1})` : name;
      ids.add(id);
      const state = stateOfRow(row);
      const verified = isOwnForm(row) ? verifiedOf(field(row, 'verified')) : null;
      const feature: Feature = { id, description, status: state === 'done' ? 'passing' : 'failing', verified };
      return state === 'dropped' ? [] : { feature, state, row, index };
    } catch (error) {
      throw new SyntaxError(`entry ${index + 1}: ${describeError(error)}`);
    }
  });
}

function rowsOf(text: string): unknown[] {
  if (text.trim() === '') throw new SyntaxError('the file is empty; expected a JSON list of features');
  const root: unknown = JSON.parse(text.trimStart());
  const rows = Array.isArray(root) ? root : listsIn(root);
  if (!rows) throw new SyntaxError('expected a JSON list of features, alone or under "features" or "userStories"');
  if (rows.length > MAX_FEATURES) throw new SyntaxError(`it has more than ${MAX_FEATURES} features`);
  return rows;
}

/** The entries of an object's lists. A group with no list of its own counts as an entry, so that it is not lost. */
function listsIn(value: unknown): unknown[] | undefined {
  const lists = Object.entries(isObject(value) ? value : {}).flatMap(([key, list]) => {
    if (!Array.isArray(list)) return [];
    if (LISTS.test(key)) return [list];
    return GROUPS.test(key) && list.some(listsIn) ? [list.flatMap((group) => listsIn(group) ?? [group])] : [];
  });
  return lists.length > 0 ? lists.flat() : undefined;
}

/** A flag such as `passes` says whether it is done, and `status` may say more of one that is not. */
function stateOfRow(row: Row): State {
  const flag = flagOf(row);
  const status = field(row, 'status');
  const state = typeof status === 'string' ? statusOf(status) : undefined;
  if (flag) return field(row, flag) ? 'done' : state && state !== 'done' ? state : 'pending';
  if (state) return state;
  if (status === undefined) throw new Error('it needs "passes": true or false, or a "status"');
  throw new Error(`"status" must be a word such as "passing", "failing", "done" or "pending", and is ${shown(status)}`);
}

function statusOf(word: string): State | undefined {
  if (/^\s*pass(?:ing|ed)?\s*$/i.test(word)) return 'done';
  if (/^\s*fail(?:ing|ed)?\s*$/i.test(word)) return 'pending';
  return stateOf(word) ?? boxOf(word)[0];
}

/** In any other form, a field called `verified` is the file's own business. */
function isOwnForm(row: Row): boolean {
  return (
    /^\s*(?:passing|failing)\s*$/i.test(String(field(row, 'status'))) && typeof field(row, 'verified') !== 'boolean'
  );
}

function flagOf(row: Row): string | undefined {
  return FLAGS.find((name) => typeof field(row, name) === 'boolean');
}

/** The first of these fields that holds text or a number. */
function textOf(row: Row, ...names: string[]): string | undefined {
  const values = names.map((name) => field(row, name));
  return values.map((value) => (/string|number/.test(typeof value) ? String(value).trim() : '')).find(Boolean);
}

function field(row: Row, name: string): unknown {
  return row[keyOf(row, name)];
}

/** The row's own spelling of a key. */
function keyOf(row: Row, name: string): string {
  const [key = name, other] = Object.keys(row).filter(
    (own) => own.toLowerCase().replace(/[ _-]/g, '') === name.toLowerCase(),
  );
  if (other) throw new Error(`it has both ${shown(key)} and ${shown(other)}`);
  return key;
}

function verifiedOf(value: unknown): string | null {
  const text = typeof value === 'string' ? value.trim() : value;
  if (text === null || text === undefined || text === '') return null;
  const day = typeof text === 'string' && dayOf(text);
  if (day) return day;
  throw new Error(`"verified" must be a date such as "2026-03-20", or null, and is ${shown(value)}`);
}

function shown(value: unknown): string {
  return value === undefined ? 'missing' : printable(JSON.stringify(value), 80);
}
