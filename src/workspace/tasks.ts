import { stripVTControlCharacters } from 'node:util';
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import { printable } from '../index.js';
import { isPlaceholder, markOf, needsUser, priorityOf, type Section, sectionOf, sectionsOf } from './task-words.js';

/** One task of TASKS.md. */
export interface Task {
  /** The item's first line, without its bullet and checkbox. */
  readonly title: string;
  readonly status: 'pending' | 'in-progress' | 'done';
  /** 0 is the most urgent. A task with no mark has 2. */
  readonly priority: number;
  /** It waits for the user, so the agent is not sent to it. */
  readonly needsUser: boolean;
}

/** A heading, with what it inherits from those above it. */
interface Scope {
  readonly depth: number;
  readonly section?: Section | undefined;
  readonly priority?: number | undefined;
}

const DEFAULT_PRIORITY = 2;
/** A line such as `**Done**` or `Done:` ranks below every real heading. */
const LABEL_DEPTH = 7;
const MAX_INDENT = 64;

/**
 * Reads the text of TASKS.md, in the file's order. Throws a `SyntaxError` that quotes the line where the file is
 * ambiguous, so that work which could not be read is never taken for no work.
 */
export function parseTasks(text: string): Task[] {
  const reader = new TaskReader();
  reader.read(blocksOf(text));
  return reader.finish();
}

/** The task in progress, else the most urgent pending one; never one that waits for the user. */
export function nextTask(tasks: readonly Task[]): Task | undefined {
  const ready = tasks.filter((task) => !task.needsUser).sort((a, b) => a.priority - b.priority);
  return ready.find((task) => task.status === 'in-progress') ?? ready.find((task) => task.status === 'pending');
}

/** Respells the list marks that people type and Markdown lacks, then leaves the structure to `marked`. */
function blocksOf(text: string): Token[] {
  const markdown = stripVTControlCharacters(text)
    .replace(/^\uFEFF/, '')
    .replace(/\r\n?/g, '\n')
    .replace(/[\u00A0\u3000]/g, ' ');
  if (new RegExp(`^[-+*>\\d.) \\t]{${MAX_INDENT},}[^-+*>\\d.) \\t\\n]`, 'm').test(markdown)) {
    throw new SyntaxError(`a line is nested more than ${MAX_INDENT} columns deep`);
  }
  const respelled = markdown
    .replace(/^(#{2,6}|#(?=\p{L}))(?=[^#\s])/gmu, '$1 ')
    .replace(/^( *)(?:[•·●–—] *|-(?=[[\p{L}])|(?=\[[ xX]\] ))/gmu, '$1- ')
    .replace(/^( *\d+)(?:[、）．] *|\.(?=[[\p{L}]))/gmu, '$1. ');
  // Only the blocks are needed. Inline parsing takes quadratic time on some text.
  return new Lexer({ gfm: true }).blockTokens(respelled, []);
}

class TaskReader {
  readonly #found: { readonly task: Task; readonly placed: boolean }[] = [];
  /** Text that stands where open tasks do, but is no list item. */
  readonly #strays: string[] = [];
  #scopes: Scope[] = [];
  #hasSections = false;

  get #scope(): Scope {
    return this.#scopes.at(-1) ?? { depth: 0 };
  }

  read(tokens: readonly Token[]): void {
    const blocks = tokens.filter(({ type }) => type !== 'space') as MarkedToken[];
    for (const [index, block] of blocks.entries()) {
      if (block.type === 'heading') this.#heading(block, blocks[index + 1]);
      else if (block.type === 'list') for (const item of block.items) this.#item(item);
      else if (block.type === 'table') this.#table(block);
      else if (block.type === 'code') for (const line of block.text.split('\n')) this.#stray(line);
      else if (block.type === 'paragraph' || block.type === 'blockquote') this.#lines(block.text);
      else if (block.type === 'html') this.#lines(block.text.replace(/<!--.*?(?:-->|$)|<[^<>]*>/gs, ''));
    }
  }

  finish(): Task[] {
    // Beside status headings, a plain bullet under some other heading may be a task or a remark.
    const unplaced = this.#found.filter(({ placed }) => this.#hasSections && !placed).map(({ task }) => task.title);
    const tasks = this.#found.filter(({ placed }) => placed || !this.#hasSections).map(({ task }) => task);
    const doubt = unplaced[0] ?? (tasks.every(({ status }) => status === 'done') ? this.#strays[0] : undefined);
    if (doubt !== undefined) {
      throw new SyntaxError(
        `cannot tell whether "${printable(doubt, 80)}" is a task. ` +
          'Make it a list item under "Pending", "In progress" or "Done", or move it under "Notes"',
      );
    }
    if (tasks.length === 0 && !this.#hasSections) {
      throw new SyntaxError('it has no task and no heading such as "## Pending", "## In progress" or "## Done"');
    }
    return tasks;
  }

  #enter(depth: number, label: string): void {
    this.#scopes = this.#scopes.filter((scope) => scope.depth < depth);
    const section = sectionOf(label);
    if (section && section !== 'notes') this.#hasSections = true;
    const outer = this.#scope;
    this.#scopes.push({ depth, section: section ?? outer.section, priority: priorityOf(label) ?? outer.priority });
  }

  #heading({ depth, text }: Tokens.Heading, next: MarkedToken | undefined): void {
    this.#enter(depth, text);
    const empty = !next || (next.type === 'heading' && next.depth <= depth);
    if (empty && !sectionOf(text) && priorityOf(text) === undefined) this.#stray(text);
  }

  #lines(text: string): void {
    for (const line of text.split('\n')) if (!this.#label(line)) this.#stray(line);
  }

  /** Takes a line that does the work of a heading. */
  #label(line: string): boolean {
    const isLabel = !/[:：][*_ ]*[^*_ ]|[.。]$/.test(line) && sectionsOf(line)[0] !== undefined;
    const { depth, section } = this.#scope;
    const hidesWork = depth === LABEL_DEPTH && (section === 'done' || section === 'notes');
    if (isLabel) this.#enter(LABEL_DEPTH, line);
    // What stands under `**Bugs**` is not finished just because `**Done**` came before it.
    else if (hidesWork && /^(?:\*\*.*\*\*|.*[:：])\s*$/.test(line)) this.#scopes.pop();
    return isLabel;
  }

  #stray(line: string): void {
    const { section } = this.#scope;
    const open = section !== undefined && section !== 'done' && section !== 'notes';
    if ((open && !isPlaceholder(line)) || /^\s*[-*+] \[ \]/.test(line)) this.#strays.push(line);
  }

  #item(item: Tokens.ListItem): void {
    const [first = '', ...rest] = item.raw.trim().split('\n');
    const [, box, title = ''] = /^(?:[-*+]|\d+[.)])\s*(?:\[([ xX✓✔√~/>-]?)\](?!\())?(.*)$/s.exec(first) ?? [];
    const lists = item.tokens.filter(({ type }) => type === 'list');
    const named = box === undefined && lists.length > 0 ? sectionsOf(title) : [];
    // `- Done` heads the items nested in it, while `- Login (done)` is a task with details.
    if (named.length > 0 && named.every(Boolean)) {
      const outer = this.#scopes;
      this.#enter(Math.max(LABEL_DEPTH, this.#scope.depth) + 1, title);
      this.read(lists);
      this.#scopes = outer;
      return;
    }
    const steps = rest.flatMap((line) => /^\s+(?:[-*+]|\d+[.)]) \[([ xX])\]/.exec(line)?.[1] ?? []);
    const boxed = stateOf(box, steps, this.#scope.section);
    const mark = markOf(title.trim());
    const own = boxed === 'unticked' && mark === 'in-progress' ? mark : (boxed ?? mark);
    this.#add(title.trim(), item.raw, own, boxed !== undefined);
    // Markdown folds a label that follows a list with no empty line into the list's last item.
    for (const line of rest) if (/^\S/.test(line)) this.#label(line);
  }

  #table({ header, rows }: Tokens.Table): void {
    const column = (pattern: RegExp): number => header.findIndex(({ text }) => pattern.test(text));
    const statusAt = column(/status|state|状态/i);
    const titleAt = column(/^\W*(?:task|title|description|name|任务|描述|内容)\W*$/i);
    for (const row of rows) {
      const line = row.map(({ text }) => text).join(' | ');
      const status = row[statusAt]?.text ?? '';
      const said = sectionOf(status) ?? markOf(status);
      this.#add(row[titleAt]?.text ?? line, line, said, said !== undefined);
    }
  }

  /** `own` is what the item says of itself, which outranks its heading. `marked` items are tasks under any heading. */
  #add(title: string, text: string, own: Section | 'unticked' | undefined, marked: boolean): void {
    const { section, priority } = this.#scope;
    if (isPlaceholder(title) || (section === 'notes' && !marked)) return;
    if (own === 'unticked' && section === 'done') {
      throw new SyntaxError(
        `"${printable(title, 80)}" is listed as done but has an empty checkbox. Tick it, or move it to "Pending"`,
      );
    }
    const state = own === undefined || own === 'unticked' ? section : own;
    const status = state === 'done' || state === 'in-progress' ? state : 'pending';
    const task: Task = {
      title,
      status,
      priority: priorityOf(title) ?? priorityOf(text) ?? priority ?? DEFAULT_PRIORITY,
      needsUser: status !== 'done' && (state === 'waiting' || needsUser(title) || needsUser(text)),
    };
    this.#found.push({ task, placed: marked || section !== undefined });
  }
}

/** A task with an unticked step is not finished, whatever its own box says. */
function stateOf(
  box: string | undefined,
  steps: readonly string[],
  heading: Section | undefined,
): Section | 'unticked' | undefined {
  const ticked = box !== undefined && /[xX✓✔√]/.test(box);
  if (box !== undefined && /[~/>-]/.test(box)) return 'in-progress';
  if (steps.includes(' ')) return ticked ? 'in-progress' : 'unticked';
  if (box !== undefined) return ticked ? 'done' : 'unticked';
  // The steps so far may all be ticked while the task is still open.
  return steps.length > 0 ? (heading && heading !== 'notes' ? heading : 'done') : undefined;
}
