import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { describeError, LoopwrightError } from '../index.js';
import { newerFormat } from '../support/errors.js';
import { parse } from '../support/options.js';
import { createFile, exists, readText, replaceFile } from './files.js';

const VERSION = 1;

const schema = z.object({
  v: z.literal(VERSION),
  /** Every feature ever seen. `failure` is what its check said, until it passes again. */
  features: z.array(z.object({ id: z.string(), description: z.string(), failure: z.optional(z.string()) })),
  /** The file that they were seen in, if the user named it. */
  featureFile: z.optional(z.string()),
  /** The task of the last message. */
  attempt: z.optional(
    z.object({
      title: z.string(),
      /** How many ready tasks could be taken for it, itself included. */
      alike: z._default(z.number(), 1),
      /** How far the project was then. */
      score: z.number(),
      fruitless: z.number(),
      /** There until the round is counted. */
      round: z.optional(z.number()),
    }),
  ),
  /** The tasks that must be in the task file: the open ones of the round under way, and those that a round removed. */
  expected: z.optional(
    z.object({
      file: z.string(),
      titles: z.array(z.string()),
      /** The title of the round's own task. */
      assigned: z.optional(z.string()),
      /** The file's other titles at that time. */
      others: z.array(z.string()),
    }),
  ),
  /** How many tasks were set aside since a round last made progress. */
  setAsideInARow: z.optional(z.number()),
  /** The last message: its round, a digest of PROGRESS.md at that time, and the remarks that are made only once. */
  sent: z.optional(
    z.object({ session: z.string(), round: z.number(), progress: z.string(), remarks: z.array(z.string()) }),
  ),
  /** The sessions that had the project until another was sent a message. */
  superseded: z.optional(z.array(z.string())),
});

/** What a workspace remembers from round to round. */
export type Memory = z.infer<typeof schema>;

export interface MemoryPlace {
  readonly stateFile: string;
  /** The file's folder holds nothing of the user's. */
  readonly ownsFolder: boolean;
}

export async function loadMemory(path: string): Promise<Memory> {
  let stored: { v?: unknown } | undefined;
  try {
    const text = await readText(path, Infinity);
    if (text === undefined) return { v: VERSION, features: [] };
    stored = JSON.parse(text.trimStart());
    return parse(schema, stored);
  } catch (error) {
    if (Number(stored?.v) > VERSION) throw newerFormat(path, Number(stored?.v), VERSION);
    const cause = stored === undefined ? describeError(error) : 'it is not the state of a workspace';
    throw new LoopwrightError('damaged_journal', `${path} cannot be read: ${cause}. Delete it to start afresh`);
  }
}

/** Lets `change` edit the stored memory, and writes it back if it did. */
export async function updateMemory<Value>(
  { stateFile: path, ownsFolder }: MemoryPlace,
  change: (memory: Memory) => Value,
): Promise<Value> {
  const memory = await loadMemory(path);
  const before = JSON.stringify(memory);
  const result = change(memory);
  const after = JSON.stringify(memory);
  if (after !== before) {
    await mkdir(dirname(path), { recursive: true });
    // A committed state file would be turned back by the agent's own `git checkout`.
    const ignoreFile = join(dirname(path), '.gitignore');
    if (ownsFolder && !(await exists(ignoreFile))) await createFile(ignoreFile, '*\n');
    await replaceFile(path, `${after}\n`);
  }
  return result;
}
