import * as z from 'zod';
import { messageSchema, partSchema, resultShape } from '../model/history.js';
import { FINISHES } from '../model/model.js';
import { USAGE_KEYS } from '../model/usage.js';
import { LoopwrightError, newerFormat } from '../support/errors.js';
import { isObject, type JsonObject } from '../support/json.js';
import { describeIssues } from '../support/options.js';
import { printable } from '../support/text.js';
import { FAILURES, JOURNAL_VERSION, type JournalEntry, NOTE_SOURCES } from './entry.js';
import type { Entry } from './store.js';

function buildSchema(): z.ZodType<JournalEntry> {
  const text = z.string();
  const figure = z.number().min(0);
  const flag = z.boolean().optional();
  const content = z.array(partSchema);
  const usage = z.object(Object.fromEntries(USAGE_KEYS.map((key) => [key, figure.optional()])));
  const pending = z.array(z.object({ callId: text, name: text, input: z.custom<JsonObject>(isObject) }));
  const ending = z.union([
    z.object({ status: z.literal('completed'), reason: z.literal('agent_declares_done') }),
    z.object({ status: z.literal('stopped'), reason: text, detail: text }),
    z.object({ status: z.literal('failed'), reason: z.enum(FAILURES), message: text }),
    z.object({ status: z.literal('paused'), reason: z.literal('approval'), pending }),
    z.object({ status: z.literal('paused'), reason: z.literal('rate_limited'), resumeAt: figure }),
    z.object({ status: z.literal('paused'), reason: z.enum(['suspended', 'forked']) }),
  ]);
  const entry = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
    z.object({ v: z.literal(JOURNAL_VERSION), epoch: text, ms: figure, type: z.literal(type), ...shape });

  return z.discriminatedUnion('type', [
    entry('run', {
      at: figure,
      content,
      messageId: text.optional(),
      history: z.array(messageSchema).optional(),
      unattended: flag,
    }),
    entry('claim', { at: figure }),
    entry('reply', { content, finish: z.enum(FINISHES), usage, modelId: text.optional() }),
    entry('approval', { callId: text, state: z.enum(['asked', 'granted']) }),
    entry('intent', { callId: text }),
    entry('result', { ...resultShape, polling: flag, inDoubt: flag }),
    entry('usage', { usage }),
    entry('steer', { text, messageId: text.optional() }),
    entry('deliver', {}),
    entry('note', { source: z.enum(NOTE_SOURCES), text }),
    entry('wrap-up', { text, reason: text, detail: text }),
    entry('compaction', { keepFrom: z.int().min(0), text, overflow: z.boolean() }),
    entry('end', { at: figure, ending }),
  ]);
}

/** Built on first use, since a program that never loads a journal should not pay for it at import. */
let schema: z.ZodType<JournalEntry> | undefined;

/** Checks an entry that came from a store. */
export function parseEntry(entry: Entry, sessionId: string, position: number): JournalEntry {
  if (entry?.v > JOURNAL_VERSION)
    throw newerFormat(`The journal of "${printable(sessionId)}"`, entry.v, JOURNAL_VERSION);
  schema ??= buildSchema();
  const parsed = schema.safeParse(entry);
  if (!parsed.success) throw damaged(sessionId, position, describeIssues(parsed.error.issues));
  return parsed.data;
}

export function damaged(sessionId: string, position: number, problem: string): LoopwrightError {
  const message = `The journal of "${printable(sessionId)}" is damaged at entry ${position}: ${problem}`;
  return new LoopwrightError('damaged_journal', message);
}
