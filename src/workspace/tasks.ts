import { printable } from '../index.js';
import { outlineOf, type Part, within } from './outline.js';
import type { Task, TaskList } from './task.js';
import {
  boxOf,
  isState,
  PLACEHOLDER,
  priorityOf,
  type Section,
  type State,
  sectionsOf,
  tagOf,
  WARNING,
} from './task-words.js';

/** What the file, and the headings above a part, say of it. */
interface Scope {
  readonly isChecklist: boolean;
  readonly section?: Section | undefined;
  readonly priority?: number | undefined;
  /** A heading that may rule its items out. */
  readonly warning?: string | undefined;
}

/** A task, or why a line cannot be told from one. */
type Found = Task | string;

const SET_ASIDE = / ?\(set aside\b[^)]*\)/i;
const STATUS_LINE = /^\W*(?:status|状态)[*_ ]*[:：](.+)/i;
const NO_BOX = 'it has no checkbox. Give it one, or move it under "Notes"';

/** Reads a task file. If no task is open and a line may be one, it throws a `SyntaxError` that names the line. */
export function parseTasks(text: string): Task[] {
  return readTasks(text).tasks;
}

export function readTasks(text: string): TaskList {
  // Kiro writes `[-]` for a task in progress. Most others mean that it is cancelled.
  const root = outlineOf(/_Requirements: |\[-\]\W{0,6}in.progress/i.test(text) ? text.replaceAll('[-]', '[~]') : text);
  const all = within(root);
  const found = readSection(root, { isChecklist: all.some(hasBox) });
  const [tasks, unclear] = [
    found.filter((one) => typeof one !== 'string'),
    found.filter((one) => typeof one === 'string'),
  ];
  if (unclear[0] && tasks.every(({ status }) => status === 'done')) throw new SyntaxError(unclear[0]);
  if (!tasks[0] && !all.some(({ depth, text }) => depth && sectionsOf(text).some(isState))) {
    throw new SyntaxError('it has no task and no heading such as "## Pending". Write a task as "- [ ] Add a login"');
  }
  return { tasks, unclear, ticks: all.filter(({ text }) => boxOf(text)[0] === 'done').length };
}

/** The state that a status gives, such as `✅ Done` or `in_progress`. */
export function stateOf(status: string): State | undefined {
  return sectionsOf(status).find(isState) ?? boxOf(status.replace(/^[`* ]+/, ''))[0];
}

function hasBox({ kind, text }: Part): boolean {
  return (kind === 'item' || kind === 'heading') && text[0] === '[' && boxOf(text)[0] !== undefined;
}

function doubt({ line, text }: Part, cause: string = NO_BOX): Found[] {
  return [`line ${line}: cannot tell whether "${printable(text, 80)}" is a task to do, as ${cause}`];
}

/** Reads what stands under a heading, or under an item that does the work of one. */
function readSection(head: Part, outer: Scope): Found[] {
  const [sign, title] = boxOf(head.text);
  const [first, ...others] = sectionsOf(title);
  const isTitle = head.line <= 3 && (head.depth ?? 2) <= 1;
  const status = head.parts.map(({ text }) => STATUS_LINE.exec(text)?.[1]).find(Boolean);
  // A heading with a status of its own, such as "Step 1 ✅", is a task unless it holds some.
  const own = isTitle || first ? undefined : status ? stateOf(status) : (tagOf(title) ?? sign);
  const named = others.findLast((name) => isState(name) && (!isState(first) || name === 'dropped')) ?? first;
  const section = outer.section === 'waiting' && named !== 'dropped' ? 'waiting' : (own ?? named ?? outer.section);
  if (section === 'dropped' || first === 'example') return [];
  // Only a heading that begins with a priority reorders the file, so "Phase 2 (P1)" stays after phase 1.
  const priority = priorityOf(title.replace(/(?<=\p{L}[^(:]{0,9})[(:].*/u, '')) ?? outer.priority;
  const warning = outer.warning ?? (!isTitle && !isState(first) && WARNING.test(head.text) ? title : undefined);
  const scope = { ...outer, section, priority, warning };
  const isMixed = head.parts.some(hasBox);
  const takesPlain = !own && (isState(section) ? !!named || !isMixed : isTitle && (isMixed || !outer.isChecklist));
  // "Tasks", and a file's title, say nothing of what is under the headings below them.
  const isGeneral = section === 'pending' && (isTitle || /^\W*tasks?\b/i.test(title));
  const passedOn: Scope = { ...scope, section: isGeneral ? undefined : own && own !== 'waiting' ? 'notes' : section };
  const found = head.parts.flatMap((part): Found[] => {
    const [box, words] = boxOf(part.text);
    if (hasBox(part)) return readTask(part, words, box, scope);
    if (part.cells) return readRow(part, scope);
    if (part.kind === 'heading') return readSection(part, passedOn);
    if (part.kind !== 'item' || PLACEHOLDER.test(words)) return [];
    const isHead = part.parts[0] && (sectionsOf(words).every(Boolean) || WARNING.test(words));
    if (isHead || (!(takesPlain && named) && within(part).some(hasBox))) return readSection(part, scope);
    if (takesPlain || (box && !own && !outer.isChecklist)) return readTask(part, words, box, scope);
    return own || warning || section === 'notes' || (outer.isChecklist && !isMixed) ? [] : doubt(part);
  });
  if (found[0] || isTitle) return found;
  if (own) return readTask({ ...head, parts: [] }, title, own, { ...scope, section: undefined });
  const prose = head.parts.find(({ text }) => !PLACEHOLDER.test(text) && !/^[_*(（].*[_*)）]$/.test(text));
  if (isState(section) && section !== 'done' && (named ? prose : head.depth !== 6)) return doubt(prose ?? head);
  return !named && /^\W*(?:task|phase|step|stage) ?\d/i.test(title) && !within(head).some(hasBox) ? doubt(head) : [];
}

function readRow(row: Part, scope: Scope): Found[] {
  const cells = row.cells?.map(([name = '', value = '']) => ({ name, value: value.replace(SET_ASIDE, '') })) ?? [];
  const cell = (names: string): string | undefined =>
    cells.find(({ name }) => new RegExp(`^\\W*(?:${names})\\W*$`, 'i').test(name))?.value;
  const status = cell('status|state|done|状态');
  const title =
    cell('task|任务') ??
    (status === undefined ? status : (cell('title|feature|item|name|内容') ?? (cells[2] && cell('description|描述'))));
  const state = status ? stateOf(status) : cells.map(({ value }) => boxOf(value)[0]).find(Boolean);
  if (title === undefined) return scope.isChecklist || !status ? [] : doubt(row, 'its table has no "Task" column');
  if (status && !state) return doubt(row, 'its status is none of "pending", "in progress" and "done"');
  return state || !scope.isChecklist || isState(scope.section) ? readTask(row, boxOf(title)[1], state, scope) : [];
}

/** What a task says of itself outranks its heading. */
function readTask(part: Part, words: string, box: State | undefined, scope: Scope): Found[] {
  const title = words.replace(SET_ASIDE, '').trim();
  const isKey = /^[\W_]*(?:not started|to ?do|pending|in progress|done|completed?|blocked)\W*$/i.test(title);
  const details = within(part).map(({ text }) => boxOf(text));
  const tag = tagOf(title) ?? details.map(([step, text]) => !step && tagOf(text)).find((tag) => tag === 'waiting');
  const own = box === 'done' || box === 'dropped' || (box && tag === 'done') ? box : (tag ?? box);
  if (isKey || PLACEHOLDER.test(title) || (own === 'dropped' && (box || !title.includes('~~')))) return [];
  let state = own === 'dropped' ? 'done' : own === undefined || own === 'pending' ? scope.section : own;
  if (state === 'done' && own === 'pending') return doubt(part, 'it is listed as done but has an empty checkbox');
  // `[ ]*` is Kiro's mark for a step that may be left out.
  const openSteps = details.filter(
    ([step, text]) => step === 'pending' && !/^\* /.test(text) && tagOf(text) !== 'dropped',
  );
  if (state === 'done' && own !== 'dropped' && openSteps[0]) state = 'in-progress';
  const status = state === 'done' || state === 'in-progress' ? state : 'pending';
  if (scope.warning && status !== 'done')
    return doubt(part, `the heading "${printable(scope.warning, 80)}" may rule it out`);
  const [, rank = ''] = details.find(([, text]) => /^\W*(?:priority|优先级)/i.test(text)) ?? [];
  const priority = priorityOf(part.text) ?? priorityOf(rank) ?? scope.priority ?? 2;
  const needsUser = status !== 'done' && (state === 'waiting' || scope.section === 'waiting');
  return [
    { title, line: part.line, status, priority, needsUser, setAside: status !== 'done' && SET_ASIDE.test(part.text) },
  ];
}
