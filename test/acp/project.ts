import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openSessions } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import { runCommand, startCommand } from '../cli/run-command.js';
import { tempDir } from '../support/temp-dir.js';
import { scriptedAgent } from './set-up.js';

export const ONE = { 'TASKS.md': '- [ ] Only\n' };

export function project(script, files = { 'TASKS.md': '- [ ] First\n- [ ] Second\n' }) {
  const cwd = tempDir();
  const agent = scriptedAgent(script);
  const where = { cwd, env: { TMPDIR: tempDir() } };
  const git = (...args) => execFileSync('git', args, { cwd, encoding: 'utf8', stdio: 'pipe' });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  git('init');
  const start = (...args) => startCommand(['run', '--agent', agent.line, ...args], where);
  return {
    ...agent,
    cwd,
    git,
    start,
    run: (...args) => start(...args).done,
    command: (...args) => runCommand(args, where),
    status: () => openSessions(new FileCheckpointStore(join(cwd, '.loops'))).status('run'),
  };
}

export const worker = async (turn) => {
  turn.tick();
  await turn.cost(1);
};
