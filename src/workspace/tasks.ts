import { printable } from '../support/text.js';
import { LABEL_DEPTH, outlineOf, type Part } from './outline.js';
import type { Task, TaskList } from './task.js';
import { boxOf, clausesOf, is, OPEN, priorityOf, type State, stateOf, tagOf, WARNING } from './task-words.js';

/** What the headings above a part say of it. `items` is what a plain item is, and `warning` may rule it out. */
type Scope = { isChecklist: boolean; items?: 'task' | 'remark'; state?: State; priority?: number; warning?: string };
/** A task, or why a line cannot be told from one. */
type Found = Task | string;

const SET_ASIDE = / ?\(set aside\b[^)\n]{0,500}\)/gi;
/** An empty checkbox, unless the line is code or explains the marks. */
const STRAY_BOX = /^(?!.*\[[xX]\])[^`]*\[ \]/;

/**
 * Reads the text of a Markdown task file. A task is a checkbox, a row or heading that has a status, or a plain item
 * directly under a status heading. Its own mark says how far it is, or else its heading does. A bold line, or one that
 * ends in a colon, serves as the heading of the list after it. Dependencies and owners are not read.
 *
 * It knows English and Chinese words. In any other language, use checkboxes for tasks and plain items for the rest.
 *
 * | What | Spellings |
 * | --- | --- |
 * | Pending | `[ ]`, or under `Pending`, `To do`, `Tasks`, `Backlog`, `High priority` or `待处理`. A file that is one list, with nothing after it, needs no heading |
 * | In progress | `[~]`, or under `In progress`, `Doing` or `进行中`, or ticked with an unticked step |
 * | Done | `[x]`, `✅` or a plain item that is struck through, or under `Done`, `Completed` or `已完成` |
 * | A status | A `Status` column beside a `Task`, `Title` or `Feature` column, or a `Status:` line under a heading. A row with no status is a plain item |
 * | Priority | `P0` to `P9`, `(urgent)`, `[high]`, `priority: low` or `【高】`, on the item or at the start of a heading. The default is P2, and ties go by order |
 * | Needs the user | `(needs user input)`, `[blocked]`, `[human]` or `需要用户确认`, or under `Blocked` or `Deferred`. The same words within a sentence do not count |
 * | Cancelled | `[-]`, `[ ] ~~text~~`, `(won't do)` or Kiro's optional `[ ]*`. In a Kiro plan, or a file whose legend says so, `[-]` is in progress |
 * | Ruled out | Under `Out of scope`, `Do not do`, `Non-goals`, `Rejected`, `Example`, `Template` or `Legend` |
 * | Not a task | Code, quotes, comments, `None`, `暂无`, plain items under `Notes`, and a checklist's other plain items |
 *
 * Some lines may or may not be tasks, and are never assigned:
 *
 * - An empty checkbox under `Done`, in the middle of a line, or under a heading such as "Things we decided against".
 * - A plain item that is not directly under a status heading, if it stands beside checkboxes or the file has none.
 * - A row with an unknown status, or a section such as `Pending` or `Phase 2` that has text and no task.
 *
 * If there is such a line and no task is open, this throws a `SyntaxError` that names the line.
 */
export function parseTasks(text: string): Task[] {
  return readTasks(text).tasks;
}

export function readTasks(text: string): TaskList {
  const root = outlineOf(text.replace(SET_ASIDE, ''));
  const all = within(root);
  const found = readSection(root, { isChecklist: all.some(markOf) });
  const tasks = found.filter((one) => typeof one !== 'string');
  const unclear = found.filter((one) => typeof one === 'string');
  if (unclear[0] && tasks.every(({ status }) => status === 'done')) throw new SyntaxError(unclear[0]);
  if (!tasks[0] && !all.some(({ depth, text }) => depth && stateOf(text))) {
    throw new SyntaxError('it has no task and no heading such as "## Pending". Write a task as "- [ ] Add a login"');
  }
  const lines = text.split(/\r\n?|\n/);
  const hasNote = ({ status, line }: Task): boolean => status !== 'done' && !!lines[line - 1]?.match(SET_ASIDE);
  return { tasks: tasks.map((task) => ({ ...task, setAside: hasNote(task) })), unclear };
}

/** A task is a checkbox, a row or heading that has a status, or a plain item directly under a status heading. */
function readPart(part: Part, scope: Scope): Found[] {
  const seemsMarked = part.kind !== 'quote' && (STRAY_BOX.test(part.text) || (part.kind === 'item' && part.status));
  if (seemsMarked && !markOf(part))
    return unclearLine(part, 'its mark is not understood. Write it as "- [ ] Add a login"');
  if (part.kind === 'prose' || part.kind === 'quote') return [];
  const holdsTasks = within(part).some(markOf);
  if (markOf(part) && !(part.status && holdsTasks)) return readTask(part, scope);
  if (part.depth || (part.parts[0] && clausesOf(part.text).every(stateOf))) return readSection(part, scope);
  if (scope.items === 'task' && (scope.state || !holdsTasks)) return readTask(part, scope);
  if (holdsTasks) return readSection(part, scope);
  return scope.items === 'remark' || is.noTask(part.text) ? [] : unclearLine(part);
}

/** Its own mark says how far a task is, or else its heading does, and what is nested in it is its details. */
function readTask(part: Part, scope: Scope): Found[] {
  const title = boxOf(part.text)[1].trim();
  const own = ownState(part);
  if (own === 'dropped' || is.noTask(title)) return [];
  if (own === 'pending' && scope.state === 'done')
    return unclearLine(part, 'it is listed as done but has an empty checkbox');
  const details = within(part);
  let state = own === 'pending' ? scope.state : (own ?? scope.state);
  if (state === 'done' && details.some((step) => markOf(step) && OPEN.has(ownState(step)))) state = 'in-progress';
  const status = state === 'done' || state === 'in-progress' ? state : 'pending';
  if (scope.warning && status !== 'done') return unclearLine(part, `"${printable(scope.warning, 80)}" may rule it out`);
  const ranked = details.find(({ text }) => clausesOf(text).some(is.priority));
  const priority = priorityOf(title) ?? priorityOf(ranked?.text) ?? scope.priority ?? 2;
  const needsUser = status !== 'done' && [own, scope.state, ...details.map(ownState)].includes('waiting');
  return [{ title, line: part.line, status, priority, needsUser, setAside: false }];
}

/** Nothing is assigned under a heading that rules it out. An item that holds tasks is read as a heading. */
function readSection(head: Part, outer: Scope): Found[] {
  const said = markOf(head) ?? stateOf(head.text);
  if (said === 'dropped' || (is.example(head.text) && head.depth !== LABEL_DEPTH)) return [];
  const scope = scopeUnder(head, said, outer);
  const found = head.parts.flatMap((part) => readPart(part, scope));
  if (found[0] || within(head).some(markOf)) return found;
  // No task was found, which is in doubt where the section should hold work.
  if (/^\W*(task|phase|step|stage) ?\d/i.test(head.text) && scope.state !== 'done') return unclearLine(head);
  const text = head.parts.find(({ depth, text }) => !depth && !is.noTask(text) && !/^[_*(（].*[_*)）]$/.test(text));
  return OPEN.has(scope.state) && (text || !said) ? unclearLine(text ?? head) : [];
}

function scopeUnder(head: Part, said: State | undefined, outer: Scope): Scope {
  const name = clausesOf(head.text).find((clause) => !is.priority(clause)) ?? '';
  const scope: Scope = { ...outer, items: undefined, priority: priorityOf(name) ?? outer.priority };
  if (!stateOf(name) && (WARNING.test(head.text) || is.example(name))) scope.warning = head.text;
  // "Tasks" says nothing of the sections below it, and no heading releases what waits.
  const isGeneral = said === 'pending' && (head.depth === 1 || name === 'tasks');
  if (outer.state !== 'waiting') scope.state = isGeneral || is.notes(name) ? undefined : (said ?? outer.state);
  if (is.notes(name) || markOf(head) || (scope.isChecklist && !head.parts.some(markOf))) scope.items = 'remark';
  if (said && !markOf(head)) scope.items = 'task';
  return scope;
}

/** The state of a part's checkbox, or of its status. A status heading has none. */
function markOf({ kind, text, status = '', depth }: Part): State | undefined {
  if (kind === 'prose' || kind === 'quote' || depth === 0 || (depth && stateOf(clausesOf(text)[0]))) return undefined;
  return stateOf(status) ?? boxOf(status.replace(/^[`* ]+/, ''))[0] ?? (text[0] === '[' ? boxOf(text)[0] : undefined);
}

function ownState(part: Part): State | undefined {
  const [sign, title] = boxOf(part.text);
  const [mark, tag] = [markOf(part), tagOf(title)];
  if (mark === 'done' || mark === 'dropped') return mark;
  if (/^(\S{1,8} )?\**~~.*~~/.test(title)) return mark ? 'dropped' : 'done';
  return mark && tag === 'done' ? mark : (tag ?? mark ?? sign);
}

function within(part: Part): Part[] {
  return part.parts.flatMap((inner) => [inner, ...within(inner)]);
}

function unclearLine(
  { line, text }: Part,
  cause = 'it has no checkbox. Give it one, or move it under "Notes"',
): Found[] {
  return [`line ${line}: cannot tell whether "${printable(text, 80)}" is a task to do, as ${cause}`];
}
