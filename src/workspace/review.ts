import { resolve } from 'node:path';
import { describeError } from '../index.js';
import { oneLine, printable } from '../support/text.js';
import { type CheckSettings, checkAll, type Verdicts } from './checks.js';
import { type Feature, type FeatureChange, featureTasks, parseFeatures, withChanges } from './features.js';
import { readText, replaceFile } from './files.js';
import { type FileSettings, type Layout, layoutOf } from './layout.js';
import { loadMemory, type Memory, type MemoryPlace, updateMemory } from './memory.js';
import { missingTitles } from './removed-tasks.js';
import type { Task, TaskList } from './task.js';

/** Where a project stands. */
export interface Review {
  /** The project is new, and no feature has been written yet. A feature list that cannot be read needs repair instead. */
  readonly needsSetup: boolean;
  /** The entries of the feature list, after their checks. */
  readonly features: readonly Feature[];
  /** The tasks of the task file. In a project with no task file, its features. */
  readonly tasks: readonly Task[];
  /** The titles of open tasks that were deleted or cancelled during a round. While there is one, the work is not done. */
  readonly removedTasks: readonly string[];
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
  /** The task file exists, and could be read. */
  readonly isTaskFileRead: boolean;
  /** The text from which `tasks` were read. */
  readonly source: string | undefined;
  /** Rises when a task, a step or a feature is finished. */
  readonly score: number;
}

export interface ReviewSettings extends FileSettings, MemoryPlace, CheckSettings {
  readonly readTasks: (text: string) => TaskList;
}

/** A parsed file. A missing one has no `text` and no `problem`. */
interface Parsed<Value> {
  readonly text?: string | undefined;
  readonly value?: Value | undefined;
  readonly problem?: string;
}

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
  const isTaskFileRead = list?.value !== undefined;
  const { expected } = memory;
  const removedTasks = isTaskFileRead && expected && expected.file === taskFile ? missingTitles(expected, tasks) : [];
  const ticks = list?.text?.match(/\[[x✓✔√]\]/gi)?.length ?? 0;
  const source = list ? list.text : changed;
  return {
    needsSetup,
    features,
    tasks,
    removedTasks,
    isTaskFileRead,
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
