import { isChild, rootOf } from '../../journal/keys.js';
import { CommandError, defineCommand, EXIT } from '../command.js';
import { readRow, rowOf } from '../overview.js';
import { shellWord } from '../shell.js';
import { unknownSession } from '../summary.js';

export const command = defineCommand({
  args: ['SESSION...'],
  description:
    "Removes sessions for good, with their subagents' sessions and a trigger's records of them.\n" +
    'If one of them is refused, none is removed.',
  options: { force: { type: 'boolean', short: 'f', help: 'Also one that is running, or cannot be read' } },
  json: '{ removed }, a list of ids',
  examples: [['rm order-12 order-13', 'Remove two sessions']],
  async run({ args, options, openStore, terminal }) {
    const opened = await openStore();
    const removed = [...new Set(args)];
    for (const sessionId of removed) {
      // Looking for a trigger's records takes a listing of the store, so it is done only when there is no status.
      const status = await opened.sessions.status(sessionId).catch(() => undefined);
      const row = status ? rowOf(status) : await readRow(opened, sessionId);
      if (!row) throw unknownSession(opened, sessionId);
      if (isChild(sessionId))
        throw new CommandError(`That is a subagent's session, which goes with ${shellWord(rootOf(sessionId))}`);
      if (options.force) continue;
      if (row.state === 'running')
        throw new CommandError(`${shellWord(sessionId)} is running. Stop it first, or add --force`);
      if (row.state === 'unreadable') {
        throw new CommandError(
          `${shellWord(sessionId)} cannot be read, so it may be running. Add --force to remove it.\n${row.detail}`,
        );
      }
    }
    for (const sessionId of removed) {
      await opened.sessions.delete(sessionId);
      if (!options.json) terminal.print(`Removed ${shellWord(sessionId)}`);
    }
    if (options.json) terminal.printJson({ removed });
    return EXIT.ok;
  },
});
