import { setTimeout } from 'node:timers/promises';
import type { SessionStatus, Sessions } from '../../index.js';
import { hasCode } from '../../support/errors.js';
import { defineCommand, EXIT } from '../command.js';
import type { OpenedStore } from '../open-store.js';
import { rowOf } from '../overview.js';
import { extentOf, StepPrinter } from '../step-printer.js';
import { printNeed, statusOrThrow } from '../summary.js';
import type { Terminal } from '../terminal.js';
import { parseCount } from '../values.js';

const USUAL_ENTRIES = 20;
const POLL_MS = 200;

/** Prints what is new in a session, given its latest status. */
type PrintUpdate = (status: SessionStatus) => Promise<void>;

export const command = defineCommand({
  args: ['SESSION'],
  description: "Prints a session's last steps, and then each new one, until Ctrl-C or until the session is removed.",
  options: {
    last: { type: 'string', short: 'n', value: 'N', help: `Begin with the last N entries. Default: ${USUAL_ENTRIES}` },
    full: { type: 'boolean', help: 'Whole texts, in which keys are not masked' },
    exit: { type: 'boolean', help: 'Exit when no run is at work' },
  },
  json: 'One line for each entry of the journal, with its position. Keys in it are not masked.',
  examples: [
    ['tail order-12', 'Watch it work'],
    ['tail order-12 --exit', 'Watch until its run ends, pauses or crashes'],
    ['tail order-12 -n 0 --json', 'Only new entries, for a script'],
  ],
  async run({ args: [sessionId = ''], options, openStore, terminal, catchInterrupt }) {
    const last = parseCount('--last', options.last ?? `${USUAL_ENTRIES}`);
    const opened = await openStore();
    const { sessions } = opened;
    const status = await statusOrThrow(opened, sessionId);
    const follow = options.json
      ? followEntries(terminal, sessions, Math.max(0, status.length - last))
      : followSteps(
          terminal,
          opened,
          new StepPrinter({ terminal, sessions, full: options.full === true }, sessionId, extentOf(status, last)),
        );
    const ended = AbortSignal.any([catchInterrupt(), terminal.closed]);
    try {
      for await (const latest of statusesOf(sessions, status)) {
        await follow(latest);
        if (ended.aborted || (options.exit && latest.state !== 'running')) return EXIT.ok;
      }
    } catch (error) {
      // It went in the middle of a read.
      if (!hasCode(error, 'conflict')) throw error;
    }
    terminal.note('The session was removed.');
    return EXIT.ok;
  },
});

/** A session's status again and again, until it is removed. A journal alone shows neither a crash nor a child's work. */
async function* statusesOf(sessions: Sessions, first: SessionStatus): AsyncIterable<SessionStatus> {
  const { sessionId } = first;
  const epoch = await epochAt(sessions, sessionId, first.length - 1);
  for (let status = first; ; ) {
    yield status;
    await setTimeout(POLL_MS);
    const next = await sessions.status(sessionId);
    if (!next) return;
    // Between two looks, a session can be removed and begun again under the same id.
    const isChanged = next.length !== status.length || next.updatedAt !== status.updatedAt;
    if (isChanged && epoch !== (await epochAt(sessions, sessionId, next.length - 1))) return;
    status = next;
  }
}

async function epochAt(sessions: Sessions, sessionId: string, from: number): Promise<string | undefined> {
  for await (const { epoch } of sessions.entries(sessionId, { from })) return epoch;
  return undefined;
}

function followEntries(terminal: Terminal, sessions: Sessions, from: number): PrintUpdate {
  let position = from;
  return async ({ sessionId, length }) => {
    if (position >= length) return;
    for await (const entry of sessions.entries(sessionId, { from: position })) {
      if (terminal.closed.aborted) return;
      terminal.printJson({ position: position++, ...entry });
      await terminal.drained();
    }
  };
}

/** Besides the steps, it tells of a crash, which no entry records until later, and of each call that needs an answer. */
function followSteps(terminal: Terminal, opened: OpenedStore, printer: StepPrinter): PrintUpdate {
  let told = new Set<string>();
  let state: string | undefined;
  return async (status) => {
    await printer.printTo(status.length);
    if (status.state === 'crashed' && state !== 'crashed') {
      terminal.print(terminal.paint('red', 'Crashed: no live process has this run.'));
    }
    state = status.state;
    const needs = new Map(rowOf(status).needs.map((need) => [JSON.stringify(need), need]));
    for (const [key, need] of needs) if (!told.has(key)) printNeed(terminal, opened, status.sessionId, need);
    told = new Set(needs.keys());
  };
}
