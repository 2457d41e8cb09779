import type { SessionStatus, Sessions } from '../../index.js';
import { CommandError, defineCommand, EXIT } from '../command.js';
import { exactJson } from '../exact.js';
import { counted } from '../format.js';
import { readRow } from '../overview.js';
import { type Extent, extentOf, StepPrinter } from '../step-printer.js';
import { jsonOf, printSummary, unknownSession } from '../summary.js';
import { type Item, Timeline } from '../timeline.js';
import { atMostOne, parseCount } from '../values.js';

const USUAL_ENTRIES = 300;

export const command = defineCommand({
  args: ['SESSION'],
  description:
    'Shows what a session did, where it stands, and each call that waits, with the command that answers it.\n' +
    'The number before a step is its position in the journal. Rounds are numbered over the whole session.\n' +
    'Texts are shortened, and keys in them are masked. --full, --entry, --json and the input of a call that waits\n' +
    'are not masked. In that input and in --entry, each character that would not show is printed as an escape.',
  options: {
    last: { type: 'string', short: 'n', value: 'N', help: `Only the last N entries. Default: ${USUAL_ENTRIES}` },
    all: { type: 'boolean', short: 'a', help: 'All the entries' },
    full: { type: 'boolean', help: 'Whole texts, in which keys are not masked' },
    entry: { type: 'string', value: 'POSITION', help: 'Only this entry, whole, as JSON' },
  },
  json:
    'What ls gives for the session, with a timeline: items of the kind run, iteration, call, child or mark, each with\n' +
    'its id, parent and position. They are gathered in memory, so use tail for a very long journal.',
  exitCodes: { [EXIT.failed]: 'The store, the session or the entry is unknown, or the session is unreadable' },
  examples: [
    ['show order-12', 'What it did, and what it waits for'],
    ['show order-12 --all --full | less', 'Every word'],
    ['show order-12 --entry 7', 'One step as it is stored'],
  ],
  async run({ args: [sessionId = ''], options, openStore, terminal }) {
    atMostOne({ '--last': options.last, '--all': options.all, '--entry': options.entry });
    const last = options.all ? Infinity : parseCount('--last', options.last ?? `${USUAL_ENTRIES}`);
    const position = options.entry === undefined ? undefined : parseCount('--entry', options.entry);
    const { json, full = false } = options;
    const opened = await openStore();
    const { sessions } = opened;
    const row = await readRow(opened, sessionId);
    if (!row) throw unknownSession(opened, sessionId);
    const { status } = row;

    if (position !== undefined) {
      for await (const entry of sessions.entries(sessionId, { from: position })) {
        if (json) terminal.printJson(entry);
        else terminal.print(exactJson(entry));
        return EXIT.ok;
      }
      throw new CommandError(
        `There is no entry ${position}. The session has ${counted(status?.length ?? 0, 'position')}, from 0`,
      );
    }
    if (json) {
      const timeline = status ? await readItems(sessions, status, extentOf(status, last), full) : [];
      await terminal.printJsonWithList(jsonOf(row), 'timeline', timeline);
    } else {
      let answer: string | undefined;
      if (status) {
        const printer = new StepPrinter({ terminal, sessions, full }, sessionId, extentOf(status, last));
        if (status.length > last)
          terminal.print(terminal.paint('dim', 'Earlier steps are left out. Add --all for them.'));
        await printer.printTo(status.length);
        terminal.print();
        if (row.state === 'completed' && !full) answer = printer.lastWords;
      }
      printSummary(terminal, opened, row, answer);
    }
    return row.state === 'unreadable' ? EXIT.failed : EXIT.ok;
  },
});

/** The items of the shown entries, from their first whole run on, and the run that they begin in. */
async function readItems(
  sessions: Sessions,
  { sessionId, length }: SessionStatus,
  { from, shownFrom }: Extent,
  full: boolean,
): Promise<Item[]> {
  const timeline = new Timeline({ from, maxChars: full ? Infinity : undefined });
  let items: Item[] = [];
  for await (const entry of sessions.entries(sessionId, { from })) {
    if (timeline.position >= length) break;
    const isShown = timeline.position >= shownFrom && (items.length > 0 || shownFrom === 0);
    const { added } = timeline.add(entry);
    if (isShown) items.push(...added);
    else if (entry.type === 'run') items = added;
  }
  return items;
}
