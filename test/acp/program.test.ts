import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { driveLoop, maxCost } from 'loopwright';
import { acpAgent } from 'loopwright/acp';
import { FileCheckpointStore } from 'loopwright/node';
import { Workspace } from 'loopwright/workspace';
import { expect, test } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { scriptedAgent } from './set-up.js';

test("the manual's program works through a task file", async () => {
  const [dir, store] = [tempDir(), new FileCheckpointStore(tempDir())];
  writeFileSync(join(dir, 'TASKS.md'), '- [ ] First\n- [ ] Second\n');
  const { line: command } = scriptedAgent(async (turn) => {
    if (await turn.askAndRun('edit', 'TASKS.md')) turn.tick();
    await turn.cost(1);
  });

  const agent = acpAgent({ command, dir, allow: ['edit'], store }); // command: 'opencode acp'
  const rounds = new Workspace(dir).triggerOptions();
  const stopWhen = [...rounds.stopWhen, maxCost(5)];
  const driver = driveLoop(agent.loop, { ...rounds, stopWhen, freshContext: true, delayMs: 0 });

  const status = await driver.run('site'); // its phase is `held` while a request waits for sessions.decide
  await Promise.all([driver.close(), agent.close()]);

  expect(status).toMatchObject({ reason: 'no_tasks_left', rounds: 2, usage: { costUsd: 2 } });
});
