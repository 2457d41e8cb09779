import { defineCommand, EXIT, usageError } from '../command.js';
import { counted, formatTime } from '../format.js';
import { shellWord } from '../shell.js';
import { parseDuration } from '../values.js';

export const command = defineCommand({
  args: [],
  description: 'Removes for good the sessions that ended long ago. It keeps those that run, have crashed or wait.',
  options: {
    'older-than': { type: 'string', value: 'DURATION', help: 'How long ago they last changed, such as 30d. Required' },
    'dry-run': { type: 'boolean', help: 'Only list them' },
  },
  json: '{ removed, dryRun }, where removed is a list of ids',
  examples: [
    ['prune --older-than 30d --dry-run', 'See what would go'],
    ['prune --older-than 30d', 'Remove it'],
  ],
  async run({ options, openStore, terminal }) {
    const { 'older-than': age, 'dry-run': dryRun = false } = options;
    if (age === undefined) throw usageError('Missing --older-than DURATION, such as --older-than 30d');
    const olderThanMs = parseDuration('--older-than', age);
    const { sessions } = await openStore();
    const before = formatTime(Date.now() - olderThanMs);
    const removed = (await sessions.prune({ olderThanMs, dryRun })).toSorted();
    if (options.json) terminal.printJson({ removed, dryRun });
    else {
      for (const sessionId of removed) terminal.print(`  ${shellWord(sessionId)}`);
      terminal.print(
        `${dryRun ? 'Would remove' : 'Removed'} ${counted(removed.length, 'session')} that last changed before ${before}`,
      );
    }
    return EXIT.ok;
  },
});
