// The English and Chinese words by which people and models mark a task's state.

/** What a heading says of the items under it. `waiting` is pending on the user; `notes` are not tasks. */
export type Section = 'pending' | 'in-progress' | 'done' | 'waiting' | 'notes';

const SECTION_WORDS: Readonly<Record<Section, string>> = {
  pending:
    'pending|to ?dos?|backlog|open|next|up next|next up|next steps|planned|queued?|remaining|later|not started|not done|' +
    'incomplete|unfinished|待处理|待處理|待办|待辦|未完成|未开始|未開始|待开始|待完成|计划中',
  'in-progress': 'in ?progress|doing|wip|active|current|ongoing|started|now|进行中|進行中|正在进行|处理中|當前|当前',
  done: 'done|completed?|finished|closed|archived?|cancell?ed|已完成|完成|已取消',
  waiting:
    'blocked|on hold|waiting(?: (?:for|on) .+)?|needs? (?:user|human|input)(?: .+)?|阻塞|已阻塞|等待.*|待确认|需要?用户.*',
  notes: 'notes?|rules|legend|format|links|references?|instructions|备注|備註|说明|說明|笔记|规则',
};

const SECTIONS = Object.entries(SECTION_WORDS).map(([section, words]) => ({
  section: section as Section,
  pattern: new RegExp(`^(?:${words})(?: ?(?:tasks?|items?|work|list|的?任[务務]|事[项項]|列表))?$`),
}));

/** Longer text is a sentence, and no label. */
const MAX_LABEL_CHARS = 120;

/** What each part of a label names: `## 2. ✅ Done (3)` has one part with words, and `待处理 / Pending` has two. */
export function sectionsOf(label: string): (Section | undefined)[] {
  if (label.length > MAX_LABEL_CHARS) return [];
  return label
    .normalize('NFKC')
    .toLowerCase()
    .replace(/^[一二三四五六七八九十]、/, '')
    .split(/[()/|:—–]| - |(?<=\p{sc=Han})\s+(?=[a-z])|(?<=[a-z])\s+(?=\p{sc=Han})/u)
    .map((part) => part.replace(/\P{L}+/gu, ' ').trim())
    .filter(Boolean)
    .map((part) => SECTIONS.find(({ pattern }) => pattern.test(part))?.section);
}

/** The section that a label names, whatever surrounds it. */
export function sectionOf(label: string): Section | undefined {
  return sectionsOf(label).find(Boolean);
}

/** A word counts only where it is set apart as a tag, so that "Show blocked users" is an ordinary task. */
function tag(words: string): string {
  return `(?:^|[[(【*_\`|,]|\\s[-—–]\\s)\\s?(?:${words})\\s?(?:$|[\\])】*_\`|,:])`;
}

const PRIORITIES = [
  ['critical|urgent|highest|紧急|最高', '🔥'],
  ['high|高', '🔴'],
  ['medium|normal|中', '🟡'],
  ['low|低', '🟢'],
].map(
  ([words = '', emoji]) =>
    new RegExp(
      `${tag(`(?:${words})(?:[ -]?(?:priority|优先级?))?`)}|(?:priority|优先级)[*: ]{1,6}(?:${words})|${emoji}`,
      'imu',
    ),
);

/** 0 is the most urgent. */
export function priorityOf(text: string): number | undefined {
  const plain = text.normalize('NFKC');
  const digit = /\bP(\d)\b/i.exec(plain)?.[1];
  const rank = digit ? Number(digit) : PRIORITIES.findIndex((pattern) => pattern.test(plain));
  return rank < 0 ? undefined : rank;
}

/** Matches `words` in brackets or at the start of a clause. Within a sentence, they describe what is to be built. */
function remark(words: string, gap: string): string {
  return `(?=${words})(?<=(?:^|${gap}) {0,16}|[[(【][^\\])】\\n]{1,40})`;
}

const WAITING = new RegExp(
  [
    tag('blocked(?: (?:by|on) [^\\])\\n]{1,80})?|on hold|waiting|needs? (?:user|input)|已?阻塞|待确认'),
    remark(
      "\\b(?<!(?:\\bno|\\bnot|n't|longer) )(?:needs?|requires|awaiting|waiting (?:for|on)) (?:the )?" +
        "(?:user|human|owner)(?:'s)?(?: (?:input|decision|approval|confirmation|answer|reply)\\b|\\s?(?:$|[\\]):]))",
      '[\\p{P}\\p{S}]',
    ),
    remark('(?<![不无])(?:需要?|等待)(?:用户|人工)(?:输入|确认|决定|回复|提供|批准)', '[\\p{P}\\p{S} ]'),
  ].join('|'),
  'imu',
);

export function needsUser(text: string): boolean {
  return WAITING.test(text.normalize('NFKC'));
}

const STARTED = /[[(（【](?:in[ -]progress|wip|doing|进行中)[\])）】]/i;
const FINISHED = /^(?:✅|✔|☑|~~.*~~$)|✅$|[[(（【](?:done|completed|已完成)[\])）】]/iu;

/** The state that a task's own line gives, other than by a checkbox. */
export function markOf(title: string): 'in-progress' | 'done' | undefined {
  return FINISHED.test(title) ? 'done' : STARTED.test(title) ? 'in-progress' : undefined;
}

/** Text that holds the place of an empty list. */
export function isPlaceholder(text: string): boolean {
  const words = text.replace(/[^\p{L}\p{N}]+/gu, ' ').trim();
  return /^(?:|n a|empty|(?:none|nothing|no (?:\w+ )?(?:tasks?|items?))(?: (?:yet|left|here|pending|remaining|in progress|currently|right now|for now))*|[暂暫]?[无無](?:任务)?|空|没有)$/i.test(
    words,
  );
}
