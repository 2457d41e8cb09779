import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Workspace } from 'loopwright/workspace';
import { expect, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';

const WORDS = 'Refuse token=abc123 and postgres://app:example@db.invalid';

function messageFor(task, status, options) {
  const dir = tempDir();
  writeFileSync(join(dir, 'TASKS.md'), task);
  writeFileSync(join(dir, 'FEATURES.json'), JSON.stringify([{ id: 'a', description: WORDS, status }]));
  return new Workspace(dir, options).message({ agentId: 'a', sessionId: 's', round: 1 });
}

test.for([`- [ ] ${WORDS}`, '- [x] Begin'])("a task's or feature's own words are not masked: %s", async (task) => {
  expect(await messageFor(task, 'failing')).toContain(WORDS);
});

test("a key of several lines in a check's verdict is masked", async () => {
  const verify = () => '-----BEGIN PRIVATE KEY-----\nMade0Up1Value2Abcdefgh';
  expect(await messageFor('- [x] Begin', 'passing', { verify })).toMatch(/PRIVATE KEY-----\[redacted]/);
});
