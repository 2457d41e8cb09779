import fc from 'fast-check';
import { parseTasks } from 'loopwright/workspace';
import { describe, expect, test } from 'vitest';

const states = (text) => parseTasks(text).map(({ title, status }) => `${status}: ${title}`);

describe('parseTasks', () => {
  test.for([
    ['checkboxes', '# Tasks\n\n## Pending\n- [ ] a\n\n## In progress\n- [ ] b\n\n## Done\n- [x] c\n'],
    ['Chinese headings and bullets', '# 任务\n## 待处理\n* a\n## 进行中\n+ b\n## 已完成\n- c'],
    ['numbers', '## TODO\n1. a\n## In-Progress\n1) b\n## COMPLETED\n1. c'],
    ['Chinese numbers', '##一、待办事项\n1、a\n##二、进行中的任务\n1.b\n##三、已完成\n1）c'],
    ['decorated headings', '## 📋 To Do (1)\n- a\n## 🚧 进行中 In Progress\n- b\n## 3. ✅ Done:\n- c'],
    ['bold labels', '**Pending**\n- a\n\n**In progress:**\n- b\n\n**Done**\n- c'],
    ['labels with no empty lines', 'Pending:\n- a\nIn progress:\n- b\nDone:\n- c'],
    ['underlined headings', 'Pending\n---\n• a\n\nDoing\n---\n-b\n\nDone\n---\n-[X] c'],
    ['sections as list items', '- Pending\n  - a\n- In progress\n  - b\n- Done\n  - c'],
    ['marks and no headings', '[ ] a\n- [~] b\n- [x] c'],
    ['colour codes', '\u001b[32m- [ ] a\u001b[0m\n## Doing\n- [ ] b\n- [x] c'],
    ['a BOM and CRLF', '\uFEFF## Pending\r\n- a\r\n\r\n\r\n## In progress\r\n- b\r\n## Done\r\n- c\r\n'],
    ['a table', '| # | Task | Status |\n|--|--|--|\n| 1 | a | Not started |\n| 2 | b | 进行中 |\n| 3 | c | ✅ |'],
    ['details', '## Pending\n- a\n  - detail\n## In progress\n- b\n## Done\n- c'],
    [
      'comments, code and notes',
      '<!--\n- [ ] x\n-->\n## Pending\nFirst things first.\n- a\n```\n- y\n```\n## Doing\n- b\n## Done\n- c\n## Notes\n- z',
    ],
  ])('reads %s', ([, text]) => {
    expect(states(text)).toEqual(['pending: a', 'in-progress: b', 'done: c']);
  });

  test('a plain list is all pending, and a tick outranks the heading', () => {
    expect(states('# Tasks\n- a\n- b')).toEqual(['pending: a', 'pending: b']);
    expect(states('## Pending\n- [x] a\n## 未完成\n- b')).toEqual(['done: a', 'pending: b']);
  });

  test.for([
    ['- a (done)\n  - detail\n- b', ['done: a (done)', 'pending: b']],
    ['1. a (in progress)\n   - detail\n2. b', ['in-progress: a (in progress)', 'pending: b']],
    ['## Pending\n- Open/close the menu\n  - detail', ['pending: Open/close the menu']],
    ['## Pending\n- Done\n  - a\n- b', ['done: a', 'pending: b']],
    ['## Pending\n```sh\nfor x in y; do z\ndone\n```\n- a', ['pending: a']],
    ['## Pending\nMove these when they are\ndone.\n\n- a', ['pending: a']],
    ['## Pending\nThe design is settled (done)\n\n- a', ['pending: a']],
    ['## In progress\n- a\n  - [x] the first step', ['in-progress: a']],
    ['- a\n  - [x] the only step', ['done: the only step']],
  ])('a status word reaches no further than it was meant to in %j', ([text, expected]) => {
    expect(states(text)).toEqual(expected);
  });

  test('a question under a waiting task is no task, and holds up no other', () => {
    expect(parseTasks('## Pending\n- Deploy (needs user input)\n  - Which region?\n- b')).toMatchObject([
      { title: 'Deploy (needs user input)', needsUser: true },
      { title: 'b', needsUser: false },
    ]);
  });

  test('a task with an unticked step is not done', () => {
    expect(states('- [x] a\n  - [x] one\n  - [ ] two')).toEqual(['in-progress: a']);
  });

  test.for(['- None', '- (none yet)', '_No tasks._', '- 暂无', '（无）', '- [ ]', 'N/A', '- Nothing in progress'])(
    '%s is no task',
    (line) => {
      expect(states(`## Pending\n${line}\n\n## Done\n- c`)).toEqual(['done: c']);
    },
  );

  test.for([
    ['[P0] a', 0],
    ['a (urgent)', 0],
    ['**High**: a', 1],
    ['a, priority: high', 1],
    ['【高】a', 1],
    ['a（优先级：低）', 3],
    ['a\n  - Priority: low', 3],
    ['Draw the high score table', 2],
  ])('the priority of %j is %i', ([item, priority]) => {
    expect(parseTasks(`- ${item}`)[0].priority).toBe(priority);
  });

  test('a subheading gives its priority to the tasks under it', () => {
    const tasks = parseTasks('## Pending\n### Low priority\n- a\n### 高优先级\n- b');
    expect(tasks.map(({ priority }) => priority)).toEqual([3, 1]);
  });

  test.for([
    ['- Deploy (needs user input)', true],
    ['- [blocked] Deploy', true],
    ['- Deploy\n  - waiting for the user', true],
    ['- 部署（需要用户确认）', true],
    ['## Blocked\n- Deploy', true],
    ['- Deploy (this needs user approval first)', true],
    ['- Deploy: awaiting user decision on the region', true],
    ['- 部署 需要用户确认', true],
    ['- Add a dialog that requires user confirmation', false],
    ['- [P1] Require user approval for refunds', false],
    ['- Show a spinner while waiting for user input', false],
    ['- 删除前需要用户确认', false],
    ['- Show blocked users', false],
    ['- Validate user input', false],
    ['- The page needs user avatars', false],
    ['- Deploy (does not need user input)', false],
    ['- 部署（不需要用户确认）', false],
  ])('%j needs the user: %s', ([text, expected]) => {
    expect(parseTasks(text)[0].needsUser).toBe(expected);
  });

  test.for([
    ['', /no task and no heading/],
    ['I lost the list.', /no task and no heading/],
    ['## Pending\nFix the login\n## Done\n- c', /"Fix the login" is a task/],
    ['## Pending\n### Fix the login\n## Done\n- c', /"Fix the login" is a task/],
    ['## Pending\n```\n- [ ] a\n```\n## Done\n- c', /is a task/],
    ['## Pending\n### Web\n- a\n  - detail\n## Done\n### Monday\n- c', /line 3: .*"a" is a task.*no checkbox/],
    ['## Pending\n**Done (this week)**\n- a\n\n**Phase 2**\n- b', /line 6: .*"b" is a task.*no checkbox/],
    ['## Parser\n- a\n## Done\n- c', /"a" is a task/],
    ['# Web\n- a\n# Storage\n- b', /line 2: cannot tell whether "a"/],
    ['Done:\n- c\nBugs:\n- a', /"a" is a task/],
    ['## Done\n- [ ] a', /line 2: .*listed as done but has an empty checkbox/],
    [`${'- '.repeat(5000)}a`, /nested more than/],
  ])('refuses an ambiguous file, with the cause (%#)', ([text, message]) => {
    expect(() => parseTasks(text)).toThrow(message);
  });

  test('an unticked box is never read as no work', () => {
    const line = fc.constantFrom('', '## Done', '## Notes', '# X', 'Done:', '- [x] c', '- d', 'text', '<div>', '---');
    const boxes = fc.constantFrom('- [ ] a', '### [ ] a', '- **[ ] a**', '    - [ ] a', '\nT1 [ ] a');
    fc.assert(
      fc.property(fc.array(line), fc.array(line), boxes, (before, after, box) => {
        const text = [...before, box, ...after].join('\n');
        let open = true;
        try {
          open = parseTasks(text).some(({ status }) => status !== 'done');
        } catch (error) {
          expect(error).toBeInstanceOf(SyntaxError);
        }
        expect(open).toBe(true);
      }),
      { seed: 4, numRuns: 500 },
    );
  });
});
