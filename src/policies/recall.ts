import * as z from 'zod/mini';
import { type SeenMessage, visitMessages } from '../journal/seen-messages.js';
import type { ActiveRun } from '../loop/active-run.js';
import { CALLER, type Caller } from '../loop/call-tool.js';
import { filesOf } from '../model/message.js';
import { quote } from '../model/quote.js';
import { misuse } from '../support/options.js';
import { withFiles } from '../tool/output.js';
import { type Tool, type ToolCall, tool } from '../tool/tool.js';

/** Marks the `execute` of a `recall` tool. */
const RECALL: unique symbol = Symbol.for('loopwright.recall');

const MAX_MATCHES = 20;
const EXCERPT_CHARS = { before: 120, after: 240 };
const READ_CHARS = 20_000;

const inputSchema = z.object({
  query: z
    .optional(z.string().check(z.maxLength(1000)))
    .check(z.describe('Words to search for. A match has them all, in any letter case')),
  ref: z.optional(z.string()).check(z.describe('The ref of a match, such as "3.12", to read that message')),
  offset: z.optional(z.int().check(z.minimum(0))).check(z.describe('With ref: the character to read from')),
});

type Input = z.output<typeof inputSchema>;

/**
 * A tool with which the model searches and reads what has been cut or clipped from its conversation. It leaves out
 * what a hook refused or withheld, and everything before the history was last replaced by `messages` or
 * `freshContext`.
 */
export function recall(): Tool<Input> {
  const execute = async ({ query = '', ref, offset = 0 }: Input, call: ToolCall): Promise<unknown> => {
    const run = (call as { [CALLER]?: Caller })[CALLER]?.run;
    if (!run) throw misuse('recall: execute', 'expected the `call` that a loop gave to a tool');
    await run.journal.storeForReading();
    return ref ? read(run, ref, offset, call.signal) : search(run, query, call.signal);
  };
  return tool({
    description:
      'Search and read this whole conversation, including messages that were removed or summarised, and the full ' +
      'text of results that were truncated. Give query to search, and then ref to read a match.',
    input: inputSchema,
    idempotent: true,
    execute: Object.assign(execute, { [RECALL]: true }),
  });
}

export function isRecall(one: Pick<Tool, 'execute'> | undefined): boolean {
  return one?.execute !== undefined && RECALL in one.execute;
}

async function search({ state, loop, config }: ActiveRun, query: string, signal: AbortSignal): Promise<unknown> {
  const words = query.match(/\S+/g)?.map((word) => new RegExp(word.replace(/[^\p{L}\p{N}]/gu, escaped), 'iu'));
  if (!words) throw new Error('give a query to search for, or the ref of a match to read');
  const isOwn = (name: string): boolean => isRecall(config.tools.get(name));
  const matches: { ref: string; offset: number; length: number; excerpt: string }[] = [];
  let total = 0;

  const runs = { first: state.firstRun ?? 1, last: state.run.number };
  await visitMessages(loop.journals.store, state, runs, signal, ({ run, number, message }) => {
    // A search would otherwise find itself, and the searches before it.
    if (message.role === 'tool' && isOwn(message.name)) return;
    const text = quote(
      message.role === 'tool'
        ? message
        : { ...message, content: message.content.filter((part) => part.type !== 'tool-call' || !isOwn(part.name)) },
    );
    const found = words.map((word) => text.search(word));
    if (found.includes(-1)) return;
    const at = found[0] as number;
    const offset = Math.max(0, at - EXCERPT_CHARS.before);
    // `join` copies, where a slice would keep the whole text alive.
    const excerpt = [...text.slice(offset, at + EXCERPT_CHARS.after)].join('');
    // The first matches stay, and the last.
    if (++total > MAX_MATCHES) matches.splice(MAX_MATCHES / 2, 1);
    matches.push({ ref: `${run}.${number}`, offset, length: text.length, excerpt });
  });
  return total > MAX_MATCHES
    ? { total, note: 'These are the first and the last. Add words.', matches }
    : { total, matches };
}

async function read(run: ActiveRun, ref: string, offset: number, signal: AbortSignal): Promise<unknown> {
  const { state, loop, config } = run;
  const [first = 0, number] = ref.split('.').map(Number);
  let found: SeenMessage | undefined;
  if (first >= (state.firstRun ?? 1) && first <= state.run.number) {
    await visitMessages(loop.journals.store, state, { first, last: first }, signal, (seen) => {
      if (seen.number === number) found = seen;
    });
  }
  if (!found) throw new Error('there is no message with that ref. Search with query to get one');
  const text = quote(found.message);
  const end = offset + Math.min(READ_CHARS, Math.ceil(config.maxResultChars / 2));
  const more = end < text.length ? `\n[${text.length - end} more characters: read on with offset ${end}]` : '';
  return withFiles(text.slice(offset, end) + more, offset === 0 ? filesOf(found.message) : []);
}

function escaped(character: string): string {
  return `\\u{${(character.codePointAt(0) as number).toString(16)}}`;
}
