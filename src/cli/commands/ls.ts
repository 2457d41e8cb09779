import { addUsage } from '../../model/usage.js';
import { printable } from '../../support/text.js';
import { defineCommand, EXIT, usageError } from '../command.js';
import { formatCost, NO_USAGE } from '../cost.js';
import { brief, counted, describeTrigger, fromNow, STATE_STYLES, whyOf } from '../format.js';
import type { OpenedStore } from '../open-store.js';
import { type Row, readOverview, STATES } from '../overview.js';
import { commandLine, shellWord } from '../shell.js';
import { jsonOf } from '../summary.js';
import { type Column, printTable } from '../table.js';
import { visible } from '../terminal.js';
import { parseCount, parseDuration } from '../values.js';

/** More would push the urgent rows, which come first, off a screen. */
const SCREEN_ROWS = 40;
const FILTERS: readonly string[] = [...STATES, 'ended'];

const COLUMNS: readonly Column<Row>[] = [
  { title: 'SESSION', text: ({ sessionId }) => shellWord(sessionId) },
  { title: 'AGENT', text: ({ agent = '' }) => visible(agent) },
  { title: 'STATE', text: ({ state }) => state, style: ({ state }) => STATE_STYLES[state] },
  { title: 'WHY', text: (row) => (row.state === 'unreadable' ? brief(row.detail ?? '', 200) : whyOf(row)) },
  { title: 'COST', text: ({ usage }) => (usage ? formatCost(usage) : '') },
  { title: 'UPDATED', text: ({ updatedAt }) => (updatedAt ? fromNow(updatedAt) : '') },
  { title: 'NEEDS', text: needsOf, style: ({ needs }) => (needs.length > 0 ? 'yellow' : undefined) },
  { title: 'TRIGGER', text: ({ triggers }) => triggers.map(describeTrigger).join('; ') },
];

export const command = defineCommand({
  args: [],
  description:
    'Lists the sessions: first those with a call that waits for an answer, then the crashed and the unreadable,\n' +
    'then the newest. A call that only sleeps needs no answer. Rounds are counted since a person last wrote.\n' +
    'A cost covers every run and subagent. It ends in + if some calls have no price, and is "unpriced" if none has.',
  options: {
    needs: { type: 'boolean', help: 'Only those with a call to approve or resolve' },
    state: {
      type: 'string',
      multiple: true,
      value: 'STATES',
      help: 'Only those in these states, such as failed,crashed',
    },
    since: { type: 'string', value: 'DURATION', help: 'Only those updated within this time, such as 12h' },
    limit: {
      type: 'string',
      short: 'n',
      value: 'N',
      help: `At most this many. Default: ${SCREEN_ROWS} on a terminal, or else all`,
    },
    all: { type: 'boolean', short: 'a', help: 'All of them, on a terminal too' },
  },
  tables: {
    States: [
      ['running', 'A run is unfinished, and its process is alive'],
      ['crashed', 'A run is unfinished, and its process is gone'],
      ['paused', 'The latest run waits, as for an approval or a rate limit'],
      ['queued', 'It has a message, and no run yet'],
      ['completed, stopped, failed', 'How the latest run ended. --state ended means all three'],
      ['external', "The store has only a trigger's records of it, as when the agent runs in OpenClaw"],
      ['unreadable', 'Its journal is damaged, or a later release wrote it'],
    ],
  },
  json:
    'A list of what sessions.status gives, each with reason, detail and triggers.\n' +
    'An external or unreadable session has that as its state, and no status fields.',
  examples: [
    ['ls --since 12h', 'What happened last night'],
    ['ls --needs --store agent.db', 'What waits for you in an SQLite file'],
    ['ls --state failed,crashed --json', 'What went wrong, for a script'],
  ],
  async run({ options, openStore, terminal }) {
    const states = options.state?.flatMap((list) => list.split(',')).map(checkState);
    const since = options.since === undefined ? undefined : Date.now() - parseDuration('--since', options.since);
    const isScreen = terminal.columns < Infinity && !options.json;
    const usual = isScreen && !options.all ? SCREEN_ROWS : Infinity;
    const limit = options.limit === undefined ? usual : parseCount('--limit', options.limit);
    const opened = await openStore();
    const rows = (await readOverview(opened)).filter(
      ({ needs, state, status, updatedAt = Infinity }) =>
        (!options.needs || needs.length > 0) &&
        (!states || states.includes(state) || states.includes(status?.state ?? state)) &&
        (since === undefined || updatedAt >= since),
    );
    const shown = rows.slice(0, limit);
    if (options.json) terminal.printJson(shown.map(jsonOf));
    else if (shown.length > 0) await printTable(terminal, COLUMNS, shown);
    if (isScreen) terminal.print(footerOf(opened, rows, shown.length));
    return EXIT.ok;
  },
});

function checkState(given: string): string {
  const state = given.trim().toLowerCase();
  if (FILTERS.includes(state)) return state;
  throw usageError(`--state: "${printable(given)}" is not one of ${FILTERS.join(', ')}`);
}

function needsOf({ needs }: Row): string {
  const [first] = needs;
  if (!first) return '';
  return `${first.kind}: ${visible(first.name)}${needs.length > 1 ? ` and ${needs.length - 1} more` : ''}`;
}

function footerOf(opened: OpenedStore, rows: readonly Row[], shown: number): string {
  const [first] = rows;
  if (!first) return 'No sessions.';
  const usage = rows.reduce((sum, row) => addUsage(sum, row.usage ?? NO_USAGE), NO_USAGE);
  const needy = rows.filter(({ needs }) => needs.length > 0).length;
  const totals = [
    `${counted(rows.length, 'session')}${shown < rows.length ? ` (${shown} shown: add --all)` : ''}`,
    rows.some((row) => row.usage) && formatCost(usage),
    needy > 0 && `${needy} with a call to answer`,
  ];
  return `\n${totals.filter(Boolean).join(', ')}. Look closer with: ${commandLine(opened, 'show', first.sessionId)}`;
}
