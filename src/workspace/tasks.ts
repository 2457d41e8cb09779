import { printable } from '../index.js';
import { LABEL_DEPTH, outlineOf, type Part, within } from './outline.js';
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
  /** Its tasks carry marks, so that a plain item is a remark. */
  readonly isChecklist: boolean;
  /** No heading gives a status or holds a list of unknown meaning. */
  readonly isBare: boolean;
  readonly section?: Section | undefined;
  /** What the nearest heading itself names. */
  readonly named?: Section | undefined;
  /** The status of a heading such as "Step 1 ✅", which is a task unless it holds some. */
  readonly own?: State | undefined;
  readonly priority?: number | undefined;
  /** A heading that may rule its items out. */
  readonly warning?: string | undefined;
}

/** A task, or why a line cannot be told from one. */
type Found = Task | string;

const SET_ASIDE = / ?\(set aside\b[^)]*\)/i;
const STATUS_LINE = /^\W*(?:status|状态)[*_ ]*[:：](.+)/i;
/** An empty checkbox, unless the line is code or explains the marks. */
const STRAY_BOX = /^(?!.*\[[xX]\])[^`]*\[ \]/;
const NO_BOX = 'it has no checkbox. Give it one, or move it under "Notes"';

/** Reads a task file. If no task is open and a line may be one, it throws a `SyntaxError` that names the line. */
export function parseTasks(text: string): Task[] {
  return readTasks(text).tasks;
}

export function readTasks(text: string): TaskList {
  // Kiro writes `[-]` for a task in progress. Most others mean that it is cancelled.
  const root = outlineOf(/_Requirements: |\[-\]\W{0,6}in.progress/i.test(text) ? text.replaceAll('[-]', '[~]') : text);
  const all = within(root);
  const hasStatuses = all.some(({ depth, text }) => depth && sectionsOf(text).some(isState));
  const isTopic = (part: Part): boolean =>
    part.kind === 'heading' && !part.isTitle && !sectionsOf(part.text)[0] && part.parts.some(({ list }) => list);
  const isMarked = (part: Part): boolean => hasBox(part) || /^\|.*\[[ xX]\]/.test(part.text);
  const isChecklist = all.some(isMarked) || all.filter(({ text }) => STATUS_LINE.test(text)).length > 1;
  const found = readSection(root, { isChecklist, isBare: !hasStatuses && !all.some(isTopic) });
  const tasks = found.filter((one) => typeof one !== 'string');
  const unclear = found.filter((one) => typeof one === 'string');
  if (unclear[0] && tasks.every(({ status }) => status === 'done')) throw new SyntaxError(unclear[0]);
  if (!tasks[0] && !hasStatuses) {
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

function isOpen(section: Section | undefined): boolean {
  return isState(section) && section !== 'done';
}

function doubt({ line, text }: Part, cause: string = NO_BOX): Found[] {
  return [`line ${line}: cannot tell whether "${printable(text, 80)}" is a task to do, as ${cause}`];
}

/** What a heading, or an item that does the work of one, says of the parts under it. */
function scopeOf(head: Part, outer: Scope): Scope {
  const [sign, title] = boxOf(head.text);
  const [first, ...others] = sectionsOf(title);
  const status = head.parts.map(({ text }) => STATUS_LINE.exec(text)?.[1]).find(Boolean);
  const own = head.isTitle || first ? undefined : status ? stateOf(status) : (tagOf(title) ?? sign);
  const named = others.findLast((name) => isState(name) && (!isState(first) || name === 'dropped')) ?? first;
  const said = own ?? named;
  const section = outer.section === 'waiting' && said !== 'dropped' ? 'waiting' : (said ?? outer.section);
  // Only a heading that begins with a priority reorders the file, so "Phase 2 (P1)" stays after phase 1.
  const priority = priorityOf(title.split(/(?<=\p{L}\S{0,3}) /u, 2).join(' ')) ?? outer.priority;
  const warns = first === 'example' || (!head.isTitle && !isState(first) && WARNING.test(head.text));
  return { ...outer, section, own, named, priority, warning: outer.warning ?? (warns ? title : undefined) };
}

function readSection(head: Part, outer: Scope): Found[] {
  const scope = scopeOf(head, outer);
  const { section, own, named } = scope;
  const [, title] = boxOf(head.text);
  // The list after a label and a paragraph may be what the label means, or the real tasks.
  const isExample = named === 'example' && !(head.depth === LABEL_DEPTH && head.parts[0]?.kind === 'prose');
  if (section === 'dropped' || isExample) return [];
  const checklists = new Set(head.parts.filter(hasBox).map(({ list }) => list));
  const found = head.parts.flatMap((part) => readPart(part, head, scope, checklists.has(part.list)));
  if (found[0] || head.isTitle) return found;
  if (own) return readTask({ ...head, parts: [] }, title, own, { ...scope, section: undefined });
  // A section that should hold work, and in which none was found.
  const prose = head.parts.find(
    ({ text, depth }) => !depth && !PLACEHOLDER.test(text) && !/^[_*(（].*[_*)）]$/.test(text),
  );
  if (isOpen(section) && (named ? prose : head.depth !== LABEL_DEPTH)) return doubt(prose ?? head);
  return !named && /^\W*(?:task|phase|step|stage) ?\d/i.test(title) && !within(head).some(hasBox) ? doubt(head) : [];
}

function readPart(part: Part, head: Part, scope: Scope, isBesideBox: boolean): Found[] {
  const { section, own, named, isChecklist } = scope;
  const [box, words] = boxOf(part.text);
  if (hasBox(part)) return readTask(part, words, box, scope);
  if (part.cells) return readRow(part, scope);
  if (part.kind !== 'quote' && STRAY_BOX.test(part.text)) return doubt(part, 'its checkbox does not begin a list item');
  if (part.kind === 'heading') {
    // "Tasks", and a file's title, say nothing of what is under the headings below them.
    const isGeneral = section === 'pending' && (head.isTitle || /^\W*tasks?\b/i.test(head.text));
    return readSection(part, {
      ...scope,
      section: isGeneral ? undefined : own && own !== 'waiting' ? 'notes' : section,
    });
  }
  if (part.kind !== 'item' || PLACEHOLDER.test(words)) return [];
  const isPlaced = !own && isState(named);
  const names = sectionsOf(words);
  if (part.parts[0] && names[0] && names.every(Boolean)) return readSection(part, scope);
  if (!isPlaced && within(part).some(hasBox)) return readSection(part, scope);
  if (!isPlaced && (own || section === 'notes' || scope.warning)) return [];
  const isBareList = head.isTitle && scope.isBare && (isBesideBox || !isChecklist);
  if (isPlaced || isBareList || (!isChecklist && (box || isState(section)))) return readTask(part, words, box, scope);
  return box !== 'done' && section !== 'done' && (isBesideBox || isOpen(section) || !isChecklist) ? doubt(part) : [];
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
