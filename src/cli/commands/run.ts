import { defineCommand } from '../command.js';
import { RUN_OPTIONS, readSettings } from '../run/settings.js';

export const command = defineCommand({
  args: [],
  description: `Keeps a coding agent working through the tasks of the project in this folder, over the Agent Client
Protocol. Each round is one turn of a new process of the agent, on one task. Run it again to carry on.

Permissions: when the agent asks, read, search and the kinds in --allow are granted, one call at a time. Any other
request waits for approve or deny. The agent hears deny --reason. It cannot run an edited call, so approve --input
refuses the call and tells it what you want. This is not a sandbox: a call that does not ask is only recorded.

Money: --max-cost counts what the agent reports, so the last round can pass it. A round that was interrupted keeps
the budget with which it began. The command exits if a round ends with no cost in US dollars, and from the second
time that an agent is killed before it has reported one.

Rounds: a round is cancelled at --max-steps or --round-time, after 25 failed steps in a row, or when the agent
stays stuck. After three rounds without progress, the task is set aside. A usage limit is waited out, and so is
an outage of up to an hour. A call that was cut off is unknown, and later rounds hear of it until you resolve it.

A new project is a folder with no TASKS.md, or with a FEATURES.json. Unless you give --tasks or --features, it gets
whichever it lacks of TASKS.md, PROGRESS.md, AGENTS.md, WORK.md, SOUL.md, HEARTBEAT.md and ARTIFACTS/.

The session's id is run. In a store outside the project, it is the folder's name and a hash of its path.`,
  options: RUN_OPTIONS,
  tables: {
    Files: [
      ['.loops/, .loopwright/', 'The journal and the state. Git ignores both. Deleting them ends the command'],
      ['.loopwright/autonomous-loop.main.stop', 'Create it to stop after this round. Remove it before the next start'],
    ],
  },
  json: '{ exitCode, reason, detail, sessionId, usage }. The progress goes to standard error.',
  exitCodes: {
    0: 'Every task is done, and every check passes',
    1: 'Three rounds in a row failed, the last round failed with a message of yours, or the command itself failed',
    2: 'A mistake in the command line, or a task file with no task',
    4: 'The budget is spent, or the agent did not report a cost',
    5: '--max-rounds was reached',
    6: 'The rounds make no progress, or tasks were set aside',
    7: 'What is left needs you: a task asks for your input, or an open task was removed during a round',
    8: 'The stop file, or loopwright stop',
    9: 'Another loopwright run has this project',
    130: 'Ctrl-C, SIGTERM, or SIGHUP from a terminal that was closed',
  },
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
