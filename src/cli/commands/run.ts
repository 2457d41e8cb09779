import { defineCommand } from '../command.js';
import { RUN_OPTIONS, readSettings } from '../run/settings.js';

export const command = defineCommand({
  args: [],
  description:
    'Keeps a coding agent working through the tasks of the project in this folder, over the Agent Client Protocol.\n' +
    'Run it again to carry on.\n\n' +
    'Exit codes: 0 the work is done, 1 failed, 2 a mistake in the command line, 4 budget spent, 5 out of rounds,\n' +
    '6 no progress, 7 the open tasks need you, 8 stopped, 9 another run has the project, 130 interrupted',
  options: RUN_OPTIONS,
  examples: [
    ['run --agent "opencode acp" --max-cost 5 --allow edit,execute', 'Work through TASKS.md, for about $5 at most'],
    ['run --agent "gemini --acp" --tasks TODO.md --verify "npm test"', 'Check the work, and ask before each change'],
  ],
  async run(invocation) {
    const settings = readSettings(invocation.options);
    const { runProject } = await import('../run/run-project.js');
    return runProject(settings, invocation);
  },
});
