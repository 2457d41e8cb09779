import { once } from 'node:events';
import { CommandError, defineCommand, EXIT, usageError } from '../command.js';
import { visible } from '../terminal.js';
import { hasDisplay, openBrowser } from '../ui/open-browser.js';
import { servePage } from '../ui/server.js';

export const command = defineCommand({
  args: [],
  description: `Opens a page on this machine that shows what your agents did, and lets you answer them. It needs a
browser of 2024 or later, and starts yours if there is a terminal and a display. If that shows no page, as a
browser in a sandbox may not, open the printed address.

The address holds a token, which is new at each start. Whoever has it can read the store and approve calls.
The server listens on 127.0.0.1 only, and refuses other host names and other sites. The token is on no command
line. The page loads nothing from outside, and shows stored text as text, with keys unmasked.

The page shows PNG, JPEG, GIF, WebP and AVIF files, and up to a million characters of each value. An edited input
may be 4 MB. A search leaves out subagents' steps, which have their own pages. With no prices, the first chart
shows tokens.`,
  options: {
    port: { type: 'string', value: 'PORT', help: 'The port on 127.0.0.1. Default: any that is free' },
    'no-open': { type: 'boolean', help: 'Only print the address, and start no browser' },
  },
  tables: {
    Keys: [
      ['/', 'Go to the search box'],
      ['j, k, Down, Up', 'Move through the sessions or steps'],
      ['Enter', "Open the session or step, or go to a chart's step"],
      ['Left, Right, Home, End', "Read a chart's points"],
    ],
  },
  json: '{ url }, and no browser is started',
  examples: [
    ['ui', 'A page over the folder .loops'],
    ['ui --store agent.db --port 4600', 'An SQLite file, on a port that you forward with ssh -L'],
  ],
  async run({ options: { port = '0', json, 'no-open': noOpen }, openStore, terminal, catchInterrupt }) {
    if (!/^\d+$/.test(port) || Number(port) > 65535) throw usageError('--port takes a number from 0 to 65535');
    const source = await openStore();
    const page = await servePage(source, Number(port)).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'EADDRINUSE') throw error;
      throw new CommandError(`Port ${port} is in use. Choose another with --port, or leave that out`);
    });
    const interrupted = once(catchInterrupt(), 'abort');
    if (json) terminal.printJson({ url: page.url });
    else {
      terminal.note(`Open this address to see ${visible(source.name)}. Press Ctrl-C to stop.`);
      terminal.print(page.url);
      if (!noOpen && process.stdout.isTTY && hasDisplay())
        await openBrowser(page.url).catch((error) =>
          terminal.note(`No browser was started: ${visible(error.message)}`),
        );
    }
    await interrupted;
    await page.close();
    return EXIT.ok;
  },
});
