import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import pTimeout from 'p-timeout';
import { describeError } from '../index.js';
import { oneLine, printable, redact } from '../support/text.js';
import { type Feature, type FeatureChange, featureTasks, parseFeatures, withChanges } from './features.js';
import { readText, replaceFile } from './files.js';
import { type FileSettings, type Layout, layoutOf } from './layout.js';
import { loadMemory, type Memory, type MemoryPlace, updateMemory } from './memory.js';
import type { Task, TaskList } from './task.js';
import type { Verify } from './verify.js';

/** Where a project stands. */
export interface Review {
  /** The project is new, and no feature has been written yet. A feature list that cannot be read needs repair instead. */
  readonly needsSetup: boolean;
  readonly features: readonly Feature[];
  /** In a project with no task file, its features. */
  readonly tasks: readonly Task[];
  /** Lines of the task file that may be tasks, each with the cause. None is assigned. */
  readonly unclear: readonly string[];
  /** A broken file or a deleted feature, each with its cause. While there is one, no stop condition holds. */
  readonly problems: readonly string[];
  /** What the check said of each feature that it set back to failing, or of a project with no features. */
  readonly failures: readonly { readonly id: string; readonly output: string }[];
}

/** A review, with what the workspace needs to act on it. */
export interface Findings extends Review {
  readonly layout: Layout;
  readonly memory: Memory;
  /** The text from which `tasks` were read. */
  readonly source: string | undefined;
  /** Rises when a task, a step or a feature is finished. */
  readonly score: number;
}

export interface ReviewSettings extends FileSettings, MemoryPlace {
  readonly verify?: Verify | undefined;
  readonly verifyTimeoutMs: number;
  readonly readTasks: (text: string) => TaskList;
}

/** What each check has said since the round ended: `true`, or why it failed. */
export type Verdicts = Map<string, true | string>;

/** A parsed file. A missing one has no `text` and no `problem`. */
interface Parsed<Value> {
  readonly text?: string | undefined;
  readonly value?: Value | undefined;
  readonly problem?: string;
}

const MAX_FAILURE_LINES = 30;
/** What `verify` is given in a project with no features. */
const PROJECT: Feature = { id: 'project', description: 'The finished tasks work', status: 'passing', verified: null };

/** Reads the files, checks each passing feature that has not yet passed in `verdicts`, and records what it saw. */
export async function review(settings: ReviewSettings, verdicts: Verdicts, signal: AbortSignal): Promise<Findings> {
  const { dir, verify } = settings;
  const layout = await layoutOf(settings, (await loadMemory(settings.stateFile)).sent !== undefined);
  const { taskFile, featureFile } = layout;
  const claimed = await read(dir, featureFile, parseFeatures);
  const failed = await checkAll(settings, claimed.value ?? [], verdicts, signal);
  // The checks take time, in which the file may have changed.
  const latest = verify ? await read(dir, featureFile, parseFeatures) : claimed;
  const changes = changesFor(latest.value ?? [], verdicts, failed);
  const features = (latest.value ?? []).map((feature) => ({ ...feature, ...changes.get(feature.id) }));
  // The cause is stored first, so that a crash cannot leave a feature set back with no reason to give.
  const memory = await updateMemory(settings, (memory) => {
    if (memory.featureFile !== settings.featureFile)
      Object.assign(memory, { features: [], featureFile: settings.featureFile });
    return remember(memory, [...(claimed.value ?? []), ...features], failed);
  });
  const changed = latest.text && changes.size > 0 ? withChanges(latest.text, changes) : latest.text;
  // An edit that came in between wins, and the next review makes these changes again.
  if (changed && changed !== latest.text) await replaceFile(resolve(dir, featureFile), changed, latest.text);

  const list = taskFile ? await read(dir, taskFile, settings.readTasks) : undefined;
  const tasks = list ? (list.value?.tasks ?? []) : changed ? featureTasks(changed) : [];
  const done = tasks.filter(({ status }) => status === 'done').length;
  const failures = memory.features.flatMap(({ id, failure }) => (failure ? [{ id, output: failure }] : []));
  if (!layout.isScaffolded && features.length === 0 && done > 0) {
    if (!verdicts.has(PROJECT.id)) await checkAll(settings, [PROJECT], verdicts, signal);
    const output = verdicts.get(PROJECT.id);
    if (typeof output === 'string') failures.push({ id: PROJECT.id, output });
  }

  const ids = new Set(features.map(({ id }) => id));
  const deleted = latest.problem ? [] : memory.features.filter(({ id }) => !ids.has(id));
  const passing = features.filter(({ status }) => status === 'passing');
  const unchecked = passing.filter(({ id }) => verify && verdicts.get(id) !== true);
  const needsSetup = layout.isScaffolded && memory.features.length === 0 && !latest.problem;
  const missing = (name: string | undefined, file: Parsed<unknown> | undefined): string | undefined =>
    name && file?.text === undefined && !needsSetup ? `${name} is missing. Restore it.` : undefined;
  const problems = [
    latest.problem ?? missing(settings.featureFile, latest),
    list?.problem ?? missing(taskFile, list),
    ...deleted.map((feature) => `The feature ${named(feature)} was deleted from ${featureFile}. Put it back.`),
    ...unchecked.map((feature) => `The feature ${named(feature)} was marked as passing while the checks ran.`),
  ].filter((problem) => problem !== undefined);
  const unclear = list?.value?.unclear ?? [];
  const ticks = list?.text?.match(/\[[x✓✔√]\]/gi)?.length ?? 0;
  const source = list ? list.text : changed;
  return {
    needsSetup,
    features,
    tasks,
    unclear,
    problems,
    failures,
    layout,
    memory,
    source,
    score: done + ticks + passing.length,
  };
}

/** A feature as one safe line. */
export function named({ id, description }: Pick<Feature, 'id' | 'description'>): string {
  return `"${oneLine(id)}" (${oneLine(description, 500)})`;
}

async function read<Value>(dir: string, name: string, parse: (text: string) => Value): Promise<Parsed<Value>> {
  try {
    const text = await readText(resolve(dir, name));
    return { text, value: text === undefined ? undefined : parse(text) };
  } catch (error) {
    return { problem: `${name} cannot be read: ${printable(describeError(error), 500)}. Repair it.` };
  }
}

/** One check at a time, since end-to-end tests share ports and files. Returns the failures by id. */
async function checkAll(
  { dir, verify, verifyTimeoutMs }: ReviewSettings,
  features: readonly Feature[],
  verdicts: Verdicts,
  outer: AbortSignal,
): Promise<Map<string, string>> {
  const failed = new Map<string, string>();
  for (const feature of features) {
    if (!verify || feature.status !== 'passing' || verdicts.get(feature.id) === true) continue;
    outer.throwIfAborted();
    const over = new AbortController();
    const check = async (): Promise<boolean | string> => verify(feature, { dir, signal: over.signal });
    const message = `The check did not finish in ${verifyTimeoutMs} ms`;
    const verdict = await pTimeout(check(), { milliseconds: verifyTimeoutMs, message, signal: outer })
      .catch(describeError)
      .finally(() => over.abort());
    // A check that was interrupted says nothing about its feature.
    outer.throwIfAborted();
    if (verdict !== true)
      failed.set(feature.id, (typeof verdict === 'string' && excerpt(verdict)) || 'The check did not pass');
    verdicts.set(feature.id, failed.get(feature.id) ?? true);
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
  verdicts: Verdicts,
  failed: ReadonlyMap<string, string>,
): Map<string, FeatureChange> {
  const changes = new Map<string, FeatureChange>();
  for (const { id, status, verified } of features) {
    if (status !== 'passing') continue;
    if (failed.has(id)) changes.set(id, { status: 'failing', verified: null });
    else if (verdicts.has(id) && !verified) changes.set(id, { verified: new Date().toISOString().slice(0, 10) });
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
