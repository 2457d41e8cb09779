import fc from 'fast-check';
import { parseTasks, Workspace } from 'loopwright/workspace';
import { describe, expect, test } from 'vitest';
import { assigned, project } from './project.js';

const states = (text) => parseTasks(text).map(({ title, status }) => `${status}: ${title}`);
const ready = (text) =>
  parseTasks(text).flatMap((task) => (task.status === 'done' || task.needsUser ? [] : task.title));
const next = async (text) =>
  assigned(await new Workspace(project({ 'TASKS.md': text }).dir).message({ sessionId: 's', round: 1 }));

describe('what a file forbids or only shows', () => {
  const RULED_OUT = [
    '## Do NOT do\n- Wipe it',
    "## 🚫 Won't fix\n- [ ] Wipe it",
    '## Non-goals\n### Storage\n- [ ] Wipe it',
    '## Billing (cancelled)\n- [ ] Wipe it',
    '## Pending\n### Out of scope for now\n- Wipe it',
    '## Backlog (not scheduled)\n- Wipe it',
    '## 不要做\n- [ ] Wipe it',
    '**Never:**\n- [ ] Wipe it',
    '- Out of scope\n  - [ ] Wipe it',
    '<details>\n<summary>Rejected</summary>\n\n- [ ] Wipe it\n\n</details>',
    '## Task template\n- [ ] Wipe it',
    '```md\n- [ ] Wipe it\n```',
    '> - [ ] Wipe it',
    '<!--\n## Pending\n- [ ] Wipe it\n-->',
    '- [-] Wipe it',
    '- [ ] ~~Wipe it~~ too risky',
    '- [ ] T7 ~~Wipe it~~',
    "- [ ] Wipe it (won't do)",
    '- [ ] CANCELLED: Wipe it',
    '- [ ] Wipe it — DO NOT RUN',
    '## Nicht machen\n- Wipe it',
    '| Task | Status |\n|-|-|\n| Wipe it | Cancelled |',
  ];

  test.for(RULED_OUT)('%j is no task, and keeps nothing from finishing', (text) => {
    expect(states(`## Part 1\n\n${text}\n\n## Part 2\n- [ ] Ship`)).toEqual(['pending: Ship']);
    expect(states(`## Part 1\n- [x] Ship\n\n## Part 2\n\n${text}`)).toEqual(['done: Ship']);
  });

  test.for([
    ['## Things we decided against\n- [ ] Wipe it', 2],
    ['Do not start any of the following.\n- [ ] Wipe it', 2],
    ['For example:\n\n- [ ] Wipe it', 3],
    ['A task looks like this:\n\n- [ ] Wipe it', 3],
    ['Legend:\nA tick is done.\n\n- [ ] Wipe it', 4],
    ['## Phase 2\n- Wipe it', 1],
    ['## Pending\n### Storage\n- Wipe it', 3],
    ['## Storage\n- [x] Back it up\n- Wipe it', 3],
    ['| Task | Status |\n|-|-|\n| Wipe it | Ask Legal |', 3],
  ])('%j is unclear: never assigned, and named before the work can finish', async ([text, line]) => {
    const { dir } = project({ 'TASKS.md': `${text}\n\n## Web\n- [ ] Ship` });
    const { tasks, unclear } = await new Workspace(dir).review();
    expect(tasks.filter(({ status }) => status !== 'done')).toMatchObject([{ title: 'Ship' }]);
    expect(unclear).toEqual([expect.stringContaining(`line ${line}: cannot tell`)]);
    expect(() => parseTasks(`${text}\n\n## Web\n- [x] Ship`)).toThrow(`line ${line}: cannot tell`);
  });

  test.for([
    '## Deferred\n### Soon\n- [ ] Wipe it',
    '- [ ] [HUMAN] Wipe it',
    '## Step 1\nStatus: blocked\n- [ ] Wipe it',
  ])('%j waits for the user', (text) => {
    expect(parseTasks(text)).toMatchObject([{ status: 'pending', needsUser: true }]);
  });

  test.for([
    'Example:\n```\n- [ ] x\n```\n- [ ] Ship',
    '## Step 2: Active, archived and sold cars\n- [ ] Ship',
    '## Key tasks\n- [ ] Ship',
    '## Not yet built\n- [ ] Ship',
    '# An example shop\n- [ ] Ship',
    '## Phase 3: Docs and examples\n- [ ] Ship',
  ])('%j rules out no real task', (text) => {
    expect(ready(text)).toEqual(['Ship']);
  });

  test.for(['```', '<!--'])('%s that is never closed hides no work', (opening) => {
    expect(() => parseTasks(`- [x] a\n\n${opening}\n- [ ] b`)).toThrow(/line 3 opens/);
  });
});

describe('the forms of plan', () => {
  test.for([
    ['remarks beside a checklist', '## Build\n- [x] a\n- [ ] b\n\n## Order\n- b follows a\n## Design notes\n- c'],
    ['a legend', '- [ ] Not started\n- [x] Done\n\nMarks:\n- `[ ]` open\n\n## Work\n- [x] a\n- [ ] b'],
    ['boxes in headings', '## [x] a\nText.\n## [ ] b\n- [x] a step'],
    [
      'headings with a status',
      '# Plan\nStatus: active\n## a\n**Status**: Complete\n## b\n- **Status:** Not started\n- c',
    ],
    [
      'a table beside a key',
      '| Status | Description |\n|-|-|\n| open | c |\n\n| Title | Status |\n|-|-|\n| a | ✅ |\n| b | ⬜ |',
    ],
    ['a table of boxes', '| Done | Task |\n|-|-|\n| [x] | a |\n| [ ] | b |'],
    ['boxes in a column of any name', '| OK | Task |\n|-|-|\n| [x] | a |\n| [ ] | b |'],
    ['a count in the title', '# To do (1/2 done)\n- ✅ a\n- b'],
    ['a plain list that is being ticked', '# Shop\n- [x] a\n- b'],
    ['boxes under a plain item', '- Phase one\n  - [x] a\n  - [ ] b'],
    ['optional steps', '- [x] a\n  - [ ]* 1.2 a test\n  - [-] a step\n- [ ] b'],
    ['front matter and links', '---\ntitle: Plan\n---\n[x]: /a\n[x]: /b\n\n- [x] a\n- [ ] b'],
  ])('reads %s', ([, text]) => {
    expect(states(text)).toEqual(['done: a', 'pending: b']);
  });

  test.for(['| Done | Task |\n|-|-|\n| [x] | a |', '## a\nStatus: done\n## b\nStatus: done'])(
    '%j can finish beside remarks',
    (text) => {
      expect(ready(`${text}\n\n## Risks\n- c`)).toEqual([]);
    },
  );

  test('the items under a numbered task are its details', () => {
    const text = '## Task 1: a\nStatus: done\n- c\n## Task 2: b\nStatus: open\n- d';
    expect(states(text)).toEqual(['done: Task 1: a', 'pending: Task 2: b']);
  });

  test('[-] is in progress in a Kiro plan, and where the file says so', () => {
    expect(states('- [-] a\n  - _Requirements: 1.1_')).toEqual(['in-progress: a']);
    expect(states('Marks: `[-]` in progress.\n\n- [-] a')).toEqual(['in-progress: a']);
  });

  test.for([
    '## Low priority\n- [ ] b\n## 🔥 High priority bugs\n- [ ] a',
    '| Task | Priority |\n|-|-|\n| b | Low |\n| a | P1 |',
    '## P2\n- [ ] b\n## Priority: high\n- [ ] a',
    '## Phase 1\n- [ ] a\n## Phase 2: Login (Priority: P1)\n- [ ] b',
    '- [ ] a\n- [ ] b\n  - Blocks the P0 release',
  ])('takes a first in %j', async (text) => {
    expect(await next(text)).toBe('a');
  });

  test("a task's line is where its title stands", () => {
    const pieces = [
      '',
      '## A',
      'Text',
      'Text:',
      '[l]: /x',
      '> q',
      '```\nx\n```',
      '<!--\n\n-->',
      '- b\n\n\n  - c',
      '\tcode',
      'A\n===',
    ];
    const lines = fc.array(
      fc.constantFrom(...pieces, '- [ ] T', '- g\n\t- [ ] T', '\n| Task | Status |\n|-|-|\n| T | open |\n'),
    );
    fc.assert(
      fc.property(lines, fc.constantFrom('\n', '\r\n'), (chosen, end) => {
        const all = [...chosen, '## Z', '- [ ] T'].join('\n').split('\n');
        for (const { title, line } of parseTasks(all.join(end))) expect(all[line - 1]).toContain(title);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});
