import * as z from 'zod/mini';
import { messageSchema, partSchema, resultShape } from '../model/history.js';
import { FINISHES } from '../model/model.js';
import { NO_USAGE, type Usage } from '../model/usage.js';
import { hasCode, LoopwrightError, newerFormat } from '../support/errors.js';
import { isObject, type JsonObject } from '../support/json.js';
import { describeIssues, safeParse } from '../support/options.js';
import { printable } from '../support/text.js';
import { FAILURES } from './ending.js';
import { CAUSES, HOOKS, JOURNAL_VERSION, type JournalEntry, NOTE_SOURCES } from './entry.js';
import type { Entry } from './store.js';

function buildSchema(): z.ZodMiniType<JournalEntry> {
  const text = z.string();
  const figure = z.number().check(z.minimum(0));
  const [someText, someFigure, flag] = [z.optional(text), z.optional(figure), z.optional(z.boolean())];
  const object = z.custom<JsonObject>(isObject);
  const content = z.array(partSchema);
  const usageKeys = Object.keys(NO_USAGE) as (keyof Usage)[];
  const usage = z.object(Object.fromEntries(usageKeys.map((key) => [key, someFigure])));
  const sum = z.required(usage) as unknown as z.ZodMiniType<Usage>;
  const pending = z.array(z.object({ callId: text, name: text, input: object }));
  const paused = z.literal('paused');
  const ending = z.union([
    z.object({ status: z.literal('completed'), reason: z.literal('agent_declares_done') }),
    z.object({ status: z.literal('stopped'), reason: text, detail: text }),
    z.object({ status: z.literal('failed'), reason: z.enum(FAILURES), message: text }),
    z.object({
      status: paused,
      reason: z.enum(['approval', 'waiting']),
      pending,
      waiting: z.optional(z.array(text)),
      resumeAt: someFigure,
    }),
    z.object({ status: paused, reason: z.literal('rate_limited'), resumeAt: figure }),
    z.object({ status: paused, reason: z.literal('outage'), resumeAt: figure, message: text, totalMs: figure }),
    z.object({ status: paused, reason: z.enum(['suspended', 'forked']) }),
  ]);
  const outcome = z.union([
    z.object({ error: text }),
    z.object({ output: resultShape.output, files: resultShape.files }),
  ]);
  const tools = z.array(z.object({ name: text, description: text, inputSchema: object }));
  const ownership = {
    owner: someText,
    agent: z.optional(z.object({ id: text, name: someText, system: someText, tools })),
  };
  const message = {
    content,
    messageId: someText,
    history: z.optional(z.array(messageSchema)),
    unattended: flag,
    budget: z.optional(
      z.object({
        costUsd: someFigure,
        totalTokens: someFigure,
        spent: sum,
        ofLoop: z.optional(z.array(z.enum(['costUsd', 'totalTokens']))),
      }),
    ),
    route: z.optional(z.object({ agentId: someText, queue: someText, name: someText })),
  };
  const callId = text;
  // Format 2 only adds kinds and optional fields to format 1, so one schema reads both.
  const common = { v: z.literal([1, JOURNAL_VERSION]), epoch: text, ms: figure, at: someFigure };
  const entry = <Type extends string, Shape extends z.core.$ZodShape>(type: Type, shape: Shape) =>
    z.object({ ...common, type: z.literal(type), ...shape });

  return z.discriminatedUnion('type', [
    entry('run', { ...message, ...ownership, unchecked: flag, cancelled: flag }),
    entry('claim', { ...ownership, budget: message.budget }),
    entry('reply', { content, finish: z.enum(FINISHES), usage, modelId: someText }),
    entry('attempt', { error: text, outcomeUnknown: flag, usage: z.optional(usage), modelId: someText }),
    entry('approval', {
      callId,
      state: z.enum(['asked', 'granted']),
      input: z.optional(object),
      digest: someText,
      schema: someText,
      expiresAt: someFigure,
    }),
    entry('intent', { callId, child: z.optional(z.object({ sessionId: text, messageId: text })) }),
    entry('wait', { callId, expiresAt: someFigure, onExpiry: z.optional(outcome) }),
    entry('result', {
      ...resultShape,
      whole: someText,
      cause: z.optional(z.enum(CAUSES)),
      detail: someText,
      polling: flag,
      final: flag,
      inDoubt: flag,
      unknown: z.optional(pending),
    }),
    entry('usage', { usage, modelId: someText, child: someText }),
    entry('steer', { text, messageId: someText, unattended: flag, unchecked: flag }),
    entry('deliver', {}),
    entry('hook', {
      hook: z.enum(HOOKS),
      stop: z.optional(z.object({ reason: text, detail: text })),
      text: someText,
      system: flag,
      tools: z.optional(z.array(text)),
      toolChoice: z.optional(z.union([z.enum(['auto', 'none', 'required']), z.object({ tool: text })])),
      partial: flag,
      callId: someText,
      input: z.optional(object),
      ask: flag,
    }),
    entry('system', { text }),
    entry('finding', { name: text, step: figure, value: resultShape.output }),
    entry('handoff', { callId: someText, agent: ownership.agent }),
    entry('note', {
      source: z.enum(NOTE_SOURCES),
      text,
      callId: someText,
      detail: someText,
      unknown: z.optional(pending),
      whole: someText,
      earlier: flag,
    }),
    entry('wrap-up', { text, reason: text, detail: text }),
    entry('compaction', {
      keepFrom: z.int().check(z.minimum(0)),
      text,
      overflow: z.boolean(),
      summaryFrom: someFigure,
      wordChars: someFigure,
      resultChars: someFigure,
      from: someFigure,
      provisional: flag,
    }),
    entry('no-summary', { problem: z.enum(['blank', 'cut-off', 'overflow']) }),
    entry('end', { ending, interrupted: flag }),
    entry('message', { ...message, messageId: text, notBefore: someFigure, steers: someFigure, follows: someFigure }),
    entry('decision', { callId, approved: z.boolean(), input: z.optional(object), reason: someText }),
    entry('outcome', { callId, name: text, outcome }),
    entry('stop', { run: someFigure, messageId: someText }),
    entry('removal', { owner: text }),
  ]);
}

/** Built on first use, since a program that never loads a journal should not pay for it at import. */
let schema: z.ZodMiniType<JournalEntry> | undefined;

/** Checks an entry that came from a store. */
export function parseEntry(entry: Entry, sessionId: string, position: number): JournalEntry {
  if (entry?.v > JOURNAL_VERSION)
    throw newerFormat(`The journal of "${printable(sessionId)}"`, entry.v, JOURNAL_VERSION);
  schema ??= buildSchema();
  const parsed = safeParse(schema, entry);
  if (!parsed.success) throw damaged(sessionId, position, describeIssues(parsed.error.issues));
  return parsed.data;
}

export function damaged(sessionId: string, position: number, problem: string): LoopwrightError {
  const message = `The journal of "${printable(sessionId)}" is damaged at entry ${position}: ${problem}`;
  return new LoopwrightError('damaged_journal', message);
}

/** Whether reading the journal again would fail in the same way. */
export function isUnreadable(error: unknown): boolean {
  return hasCode(error, 'damaged_journal') || hasCode(error, 'unsupported_version');
}
