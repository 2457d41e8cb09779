import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import pTimeout from 'p-timeout';
import { describeError, printable } from '../index.js';
import { oneLine, redact } from '../support/text.js';
import { type Feature, parseFeatures, withChanges } from './features.js';
import { readText, replaceFile } from './files.js';
import { type Memory, updateMemory } from './memory.js';
import { parseTasks, type Task } from './tasks.js';
import type { Verify } from './verify.js';

/** Where a project stands. */
export interface Review {
  /** No feature has been written yet. A FEATURES.json that cannot be read needs repair instead. */
  readonly needsSetup: boolean;
  readonly features: readonly Feature[];
  readonly tasks: readonly Task[];
  /** A broken file or a deleted feature, each with its cause. While there is one, no stop condition holds. */
  readonly problems: readonly string[];
  /** What the check said of each feature that it set back to failing. */
  readonly failures: readonly { readonly id: string; readonly output: string }[];
}

export interface ReviewSettings {
  readonly dir: string;
  readonly stateFile: string;
  readonly verify?: Verify | undefined;
  readonly verifyTimeoutMs: number;
}

/** A parsed file. A missing one has no `text` and no `problem`. */
interface Parsed<Item> {
  readonly text?: string | undefined;
  readonly items: readonly Item[];
  readonly problem?: string;
}

const MAX_FAILURE_LINES = 30;

/** Reads the files, checks each passing feature whose id is not yet in `confirmed`, and records what it saw. */
export async function review(settings: ReviewSettings, confirmed: Set<string>, signal: AbortSignal): Promise<Review> {
  const { dir, stateFile } = settings;
  const claimed = await read(dir, 'FEATURES.json', parseFeatures);
  const failed = await checkAll(settings, claimed.items, confirmed, signal);
  // The checks take time, in which the file may have changed.
  const latest = settings.verify ? await read(dir, 'FEATURES.json', parseFeatures) : claimed;
  const tasks = await read(dir, 'TASKS.md', parseTasks);
  const changes = changesFor(latest.items, confirmed, failed);
  const features = latest.items.map((feature) => ({ ...feature, ...changes.get(feature.id) }));
  // The cause is stored first, so that a crash cannot leave a feature set back with no reason to give.
  const memory = await updateMemory(stateFile, (memory) => remember(memory, [...claimed.items, ...features], failed));
  // An edit that came in between wins, and the next review makes these changes again.
  if (latest.text && changes.size > 0) {
    await replaceFile(join(dir, 'FEATURES.json'), withChanges(latest.text, changes), latest.text);
  }

  const ids = new Set(features.map(({ id }) => id));
  const deleted = latest.problem ? [] : memory.features.filter(({ id }) => !ids.has(id));
  const unchecked = features.filter(({ id, status }) => settings.verify && status === 'passing' && !confirmed.has(id));
  const needsSetup = memory.features.length === 0 && !latest.problem;
  const problems = [
    latest.problem,
    tasks.text === undefined && !needsSetup ? (tasks.problem ?? 'TASKS.md is missing. Restore it.') : tasks.problem,
    ...deleted.map((feature) => `The feature ${named(feature)} was deleted from FEATURES.json. Put it back.`),
    ...unchecked.map((feature) => `The feature ${named(feature)} was marked as passing while the checks ran.`),
  ].filter((problem) => problem !== undefined);
  const failures = memory.features.flatMap(({ id, failure }) => (failure ? [{ id, output: failure }] : []));
  return { needsSetup, features, tasks: tasks.items, problems, failures };
}

/** A feature as one safe line. */
export function named({ id, description }: Pick<Feature, 'id' | 'description'>): string {
  return `"${oneLine(id)}" (${oneLine(description, 500)})`;
}

async function read<Item>(dir: string, name: string, parse: (text: string) => Item[]): Promise<Parsed<Item>> {
  try {
    const text = await readText(join(dir, name));
    return { text, items: text === undefined ? [] : parse(text) };
  } catch (error) {
    return { items: [], problem: `${name} cannot be read: ${printable(describeError(error), 500)}. Repair it.` };
  }
}

/** One check at a time, since end-to-end tests share ports and files. Returns the failures by id. */
async function checkAll(
  { dir, verify, verifyTimeoutMs }: ReviewSettings,
  features: readonly Feature[],
  confirmed: Set<string>,
  outer: AbortSignal,
): Promise<Map<string, string>> {
  const failed = new Map<string, string>();
  for (const feature of features) {
    if (!verify || feature.status !== 'passing' || confirmed.has(feature.id)) continue;
    outer.throwIfAborted();
    const over = new AbortController();
    const check = async (): Promise<boolean | string> => verify(feature, { dir, signal: over.signal });
    const message = `The check did not finish in ${verifyTimeoutMs} ms`;
    const verdict = await pTimeout(check(), { milliseconds: verifyTimeoutMs, message, signal: outer })
      .catch(describeError)
      .finally(() => over.abort());
    // A check that was interrupted says nothing about its feature.
    outer.throwIfAborted();
    if (verdict === true) confirmed.add(feature.id);
    else failed.set(feature.id, (typeof verdict === 'string' && excerpt(verdict)) || 'The check did not pass');
  }
  return failed;
}

/** The first line, which says how it failed, and the last ones, with secrets masked. */
function excerpt(output: string): string {
  const [first = '', ...rest] = redact(stripVTControlCharacters(output)).trim().split(/\s*\n/);
  return [first, ...rest.slice(-MAX_FAILURE_LINES)].map((line) => oneLine(line)).join('\n');
}

function changesFor(
  features: readonly Feature[],
  confirmed: ReadonlySet<string>,
  failed: ReadonlyMap<string, string>,
): Map<string, Partial<Feature>> {
  const changes = new Map<string, Partial<Feature>>();
  for (const { id, status, verified } of features) {
    if (status !== 'passing') continue;
    if (failed.has(id)) changes.set(id, { status: 'failing', verified: null });
    else if (confirmed.has(id) && !verified) changes.set(id, { verified: new Date().toISOString().slice(0, 10) });
  }
  return changes;
}

function remember(memory: Memory, features: readonly Feature[], failed: ReadonlyMap<string, string>): Memory {
  const seen = new Map(memory.features.map((feature) => [feature.id, feature]));
  for (const { id, description, status } of features) {
    const known = seen.get(id) ?? { id, description };
    seen.set(id, { ...known, failure: failed.get(id) ?? (status === 'passing' ? undefined : known.failure) });
  }
  memory.features = [...seen.values()];
  return memory;
}
