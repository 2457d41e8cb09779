// The English and Chinese words by which people and models mark a task's state.

/** `waiting` is for the user to release, and `dropped` is not to be done. */
export type State = 'pending' | 'in-progress' | 'done' | 'waiting' | 'dropped';
/** A heading gives a state, or names `notes` or an `example`. */
export type Section = State | 'notes' | 'example';

const RANKS = ['critical|urgent|highest|紧急|最高', 'high|高', 'medium|normal|中', 'low|低'];

const SECTIONS = Object.entries({
  dropped:
    '(?:explicitly )?(?:out of|not in) scope.*|non goals?|not (?:doing|planned|scheduled|needed)|cancell?ed|rejected|dropped|' +
    '(?:do not|don t|never|won ?t|will not)(?: ?(?:do|fix|implement|start|run|touch|build|this|these|it|yet))*|' +
    'abandoned|obsolete|superseded|skipped|forbidden|已取消|不做|不要做|禁止|范围外',
  waiting:
    '(?:blocked|waiting)(?: (?:by|on|for) .+)?|on hold|deferred|postponed|parked|icebox|someday|human(?: only)?|' +
    'needs? (?:user|human|input)(?: input| review| decision)?|已?阻塞|等待.*|待确认|需要?用户.*|暂缓',
  done: '(?:recently )?(?:done|completed?|finished)|closed|archived?|shipped|已完成|完成',
  'in-progress': 'in ?progress|doing|wip|active|current|ongoing|started|now|进行中|進行中|正在进行|处理中|當前|当前',
  pending:
    'pending|to ?dos?|tasks?|backlog|open|ready|next|up next|next up|next steps|planned|queued?|remaining|later|' +
    `not started|not done|incomplete|unfinished|(?:${RANKS.join('|')})(?: ?(?:priority|优先级?))?|任[务務]|` +
    '待处理|待處理|待办|待辦|未完成|未开始|未開始|待开始|待完成|计划中',
  example:
    '(?:for |task |status )?(?:example|template|sample|format|legend|key$)(?: entry| format| of .+)?|示例|模板|图例',
  notes: '(?:.+ )?(?:notes?|rules|guidelines)|links|references?|instructions|备注|備註|说明|說明|笔记|规则',
}).map(
  ([name, words]) =>
    [
      name as Section,
      new RegExp(`^(?:${words})(?: ?(?:tasks?|items?|work|list|的?任[务務]|事[项項]|列表))?$`),
    ] as const,
);

/** Words of a heading that may forbid what is under it, or only show it, and are too free to be sure of. */
export const WARNING =
  /\b(?:not(?! yet)|never|\w+n['’]t|avoid|against|prohibited|off.limits|excluded|rejected|example|like this)\b|^\W*(?:examples|templates)\W*$|[🚫⛔]|不要|禁止|例如/iu;

/** What each part of a label names: `2. ✅ Done (3)` has one part with words, and `待处理 / Pending` has two. */
export function sectionsOf(label: string): (Section | undefined)[] {
  return (label.length > 120 ? '' : label.normalize('NFKC').toLowerCase())
    .replace(/^(?:[一二三四五六七八九十]、|\P{L}+)/u, '')
    .split(/[()[\]|:—–]|(?<!\d)\/| - |(?<=\p{sc=Han})\s+(?=[a-z])|(?<=[a-z])\s+(?=\p{sc=Han})/u)
    .map((part) =>
      part
        .replace(/\P{L}+$/u, '')
        .replace(/[^\p{L}\d]+/gu, ' ')
        .trim(),
    )
    .flatMap((part) => (part ? [SECTIONS.find(([, words]) => words.test(part))?.[0]] : []));
}

export function isState(section: Section | undefined): section is State {
  return section !== undefined && section !== 'notes' && section !== 'example';
}

/** A line that does the work of a heading. */
export function isLabel(line: string): boolean {
  const introduces = /^\*\*[^*:]+\*\*\s*$|[:：][*_]{0,2}\s*$|^\W*(?:do not|don't|never) .*(?:following|these|below)/i;
  return introduces.test(line) || (!/[:：.。]/.test(line) && sectionsOf(line)[0] !== undefined);
}

const BOXES: readonly (readonly [State, RegExp])[] = [
  ['pending', /^(?:\[ ?\](?!\()|[☐⬜🔲])/u],
  ['done', /^(?:\[ ?[xX✓✔√✅] ?\](?!\()|[✅✔✓☑])/u],
  ['in-progress', /^(?:\[[~/>]\]|[🚧🔄])/u],
  ['waiting', /^\[[!?]\]/],
  ['dropped', /^\[-\]/],
];

/** The state of the checkbox or sign with which `text` begins, and the text after it. */
export function boxOf(text: string): [State | undefined, string] {
  const [state, box = ''] = BOXES.find(([, box]) => box.test(text)) ?? [];
  return [state, text.replace(box, '').replace(/^\uFE0F?\s*/, '')];
}

const TAGS = /(?<=[[(【]|\*\*|\s[-—–]\s)[^[\]()【】*—–]{2,80}(?=[\])】—–]|\*\*|$)|^[A-Z' ]{4,20}(?=:)/g;
const NEEDS_USER =
  /(?:^|[\p{P}\p{S}] ?|\(this )(?:needs?|requires|awaiting|waiting (?:for|on)) (?:the )?(?:user|human|owner)(?:'s)?(?: (?:input|decision|approval|confirmation|answer|reply)\b|\s?(?:$|[\]):]))|(?:^|[\p{P}\p{S} ])(?:需要?|等待)(?:用户|人工)(?:输入|确认|决定|回复|提供|批准)/iu;

/** The state that a line gives in a tag, such as `(done)`, `**Blocked**` or `✅`. Within a sentence, no word counts. */
export function tagOf(line: string): State | undefined {
  const text = line.normalize('NFKC');
  if (/^(?:\S{1,8} )?\**~~.*~~/.test(text)) return 'dropped';
  if (NEEDS_USER.test(text)) return 'waiting';
  const tags = (text.match(TAGS) ?? []).map((tag) => sectionsOf(tag)[0]).filter(isState);
  return tags.find((state) => state !== 'pending') ?? (/✅.{0,24}$/u.test(text) ? 'done' : undefined);
}

const PRIORITIES = RANKS.map(
  (words) =>
    new RegExp(
      `(?:^\\W{0,9}|[[(【*_\`|,] ?)(?:${words})(?:[ -]?(?:priority|优先级?)| ?(?:$|[\\])】*_\`|,:]))|(?:priority|优先级)[*: ]{1,6}(?:${words})`,
      'iu',
    ),
);

/** 0 is the most urgent. */
export function priorityOf(text: string): number | undefined {
  const rank = Number(
    /\bP(\d)\b/i.exec(text)?.[1] ?? PRIORITIES.findIndex((words) => words.test(text.normalize('NFKC'))),
  );
  return rank < 0 ? undefined : rank;
}

/** Text that holds the place of an empty list. */
export const PLACEHOLDER =
  /^[^\p{L}\d]*(?:n\/a|empty|(?:none|nothing|no (?:\w+ )?(?:tasks?|items?))(?: (?:yet|left|here|pending|remaining|in progress|currently|right now|for now))*|[暂暫]?[无無](?:任务)?|空|没有|$)[^\p{L}\d]*$/iu;
