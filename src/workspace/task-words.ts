// The English and Chinese words by which people and models mark a task. In a list, `*` stands for any text.

/** `waiting` is for the user to release, and `dropped` is not to be done. */
export type State = 'pending' | 'in-progress' | 'done' | 'waiting' | 'dropped';
export const OPEN: ReadonlySet<State | undefined> = new Set(['pending', 'in-progress', 'waiting'] as const);

const STATES = Object.entries({
  dropped: `*out of scope*, not in scope*, non goals, not doing, not planned, not scheduled, not needed, never, skipped,
    do not, do not do*, do not run, do not implement, do not touch, don t, don t do, won t do, won t fix, wontfix,
    cancelled, canceled, rejected, dropped, abandoned, obsolete, superseded, forbidden, 已取消, 不做, 不要做, 禁止, 范围外`,
  waiting: `blocked, blocked by *, blocked on *, waiting, waiting for *, waiting on *, on hold, deferred, postponed,
    parked, icebox, someday, human, human only, needs user*, needs input, 阻塞, 已阻塞, 等待*, 待确认, 需要用户*, 暂缓`,
  done: 'done, complete, completed, recently completed, finished, closed, archive, archived, shipped, 已完成, 完成',
  'in-progress': 'in progress, inprogress, doing, wip, active, current, ongoing, started, now, 进行中, 進行中, 处理中',
  pending: `pending, to do, todo, todos, task, tasks, backlog, open, ready, next, up next, next up, next steps, planned,
    queue, queued, remaining, later, not started, not done, incomplete, unfinished, high priority, medium priority,
    low priority, urgent, 任务, 任務, 待处理, 待處理, 待办, 待辦, 未完成, 未开始, 待开始, 待完成, 计划中, *优先级`,
}).map(([state, words]) => [state as State, phrase(words, ', tasks, items, work, list, 任务, 的任务, 事项')] as const);
const BOXES = Object.entries({
  dropped: ['[-]', '[ ]* '], // The second is Kiro's mark for a step that may be left out.
  waiting: ['[!]', '[?]'],
  done: ['[x]', '[X]', '[✓]', '[✔]', '[√]', '[✅]', '✅', '✔', '✓', '☑'],
  'in-progress': ['[~]', '[/]', '[>]', '🚧', '🔄'],
  pending: ['[ ]', '[]', '☐', '⬜', '🔲'],
}).flatMap(([state, boxes]) => boxes.map((box) => [state as State, box] as const));
const RANKS = ['critical, urgent, highest, 紧急, 最高', 'high, 高', 'medium, normal, 中', 'low, 低'];
const PRIORITIES = RANKS.map((rank) => phrase(', priority', rank, ', priority*, 优先, 优先级'));
const ASKS = 'need, needs, this needs, requires, awaiting, waiting for, waiting on, 需, 需要, 等待';
const ANSWERS = ', input*, decision*, approval*, confirmation*, answer*, reply*, 输入*, 确认*, 决定*, 回复*, 提供*';
const NEEDS_USER = phrase(ASKS, 'user, the user, human, owner, 用户, 人工', ANSWERS);
/** What holds the place of an empty list, or explains a mark. */
const NOTHING = ', n a, empty, none, nothing, no *tasks, no items, not started, todo, done, 无, 暂无, 暂无任务, 没有';
const BETWEEN_CLAUSES = /^\P{L}+(?=\p{L})|^.、|[()[\]【】|:。—–]|\. | - |(?<!\d)\/| (?=\p{sc=Han})|(?<=\p{sc=Han}) /u;
/** In brackets, in bold or after a dash, or in capitals before a colon. */
const TAG = /(?<=[[(【]|\*\*|\s[-—–]\s)[^[\]()【】*—–]{2,80}(?=[\])】—–]|\*\*|$)|^[A-Z' ]{4,20}(?=:)/g;
/** Words that may forbid what is under a heading, and are too free to be sure of. */
export const WARNING = /\b(not(?! yet)|never|\w+n\Wt|avoid|against|excluded|rejected|example|like this)\b|🚫|不要/i;

export const is = {
  statusColumn: phrase('status, state, done, 状态'),
  taskColumn: phrase('task, title, feature, 任务'),
  notes: phrase('note, *notes, *rules, *guidelines, links, references, instructions, 备注, 说明, 笔记'),
  example: phrase(', for, task, status', 'example, template, format, legend*, key, 示例, 模板, 图例'),
  priority: phrase('priority, 优先级'),
  noTask: phrase(NOTHING, ', yet, left, here, pending, remaining, in progress, currently, right now, for now'),
};

/** Tells whether a line is one entry of each list, in order. A list that begins with a comma may be left out. */
function phrase(...lists: string[]): (line: string) => boolean {
  const choices = lists.map((list) => `(?:${list.replace(/,\s+/g, '|').replaceAll('*', '.{0,99}')})`);
  const pattern = new RegExp(`^${choices.join(' ?')}$`);
  return (line) => pattern.test(clausesOf(line).join(' '));
}

/** The words between a line's punctuation, in lower case: `2. ✅ To-do (Web)` gives `to do` and `web`. */
export function clausesOf(line: string): string[] {
  const clauses = line.normalize('NFKC').toLowerCase().split(BETWEEN_CLAUSES);
  return clauses.map((clause) => clause.replace(/[^\p{L}\d]+/gu, ' ').trim()).filter(Boolean);
}

/** The state that a heading or a status names, such as `Web: to do` or `in_progress`. */
export function stateOf(text = ''): State | undefined {
  const states = clausesOf(text).map((clause) => STATES.find(([, matches]) => matches(clause))?.[0]);
  return states.includes('dropped') ? 'dropped' : states.find(Boolean);
}

/** The state of the checkbox or sign with which `text` begins, and the text after it. */
export function boxOf(text: string): [State | undefined, string] {
  const [state, box = ''] = BOXES.find(([, box]) => text.startsWith(box) && text[box.length] !== '(') ?? [];
  return [state, text.slice(box.length).replace(/^\uFE0F?\s*/, '')];
}

/** The state that a line gives in a tag, such as `(done)`, `**Blocked**` or `✅`. Within a sentence, no word counts. */
export function tagOf(line: string): State | undefined {
  if (
    line
      .split(/[,;，；]/)
      .flatMap(clausesOf)
      .some(NEEDS_USER)
  )
    return 'waiting';
  const states = (line.normalize('NFKC').match(TAG) ?? []).map((tag) => stateOf(clausesOf(tag)[0]));
  return states.find((state) => state && state !== 'pending') ?? (/✅.{0,24}$/u.test(line) ? 'done' : undefined);
}

/** 0 is the most urgent. */
export function priorityOf(text = ''): number | undefined {
  const rank = /\bP(\d)\b/i.exec(text)?.[1] ?? PRIORITIES.findIndex((isRank) => clausesOf(text).some(isRank));
  return rank === -1 ? undefined : Number(rank);
}
