import { defineCommand, EXIT } from '../command.js';
import { visible } from '../terminal.js';

export const command = defineCommand({
  args: [],
  description: 'Lists the sessions.',
  options: {},
  examples: [['ls', 'List the sessions in .loops']],
  async run({ openStore, terminal }) {
    const { sessions } = await openStore();
    for await (const sessionId of sessions.list()) terminal.print(visible(sessionId));
    return EXIT.ok;
  },
});
