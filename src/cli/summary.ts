import type { SessionStatus } from '../index.js';
import { redact } from '../support/redact.js';
import { CommandError } from './command.js';
import { formatCost } from './cost.js';
import { exactJson } from './exact.js';
import { brief, counted, describeTrigger, formatTime, formatTokens, fromNow, STATE_STYLES, whyOf } from './format.js';
import type { OpenedStore } from './open-store.js';
import type { Need, Row } from './overview.js';
import { commandLine, shellWord } from './shell.js';
import { type Terminal, visible, visibleLines } from './terminal.js';

const NEED_TITLES: Readonly<Record<Need['kind'], string>> = {
  approval: 'Needs approval',
  result: 'Waits for a result',
  unknown: 'May or may not have happened',
  sleep: 'Sleeps, unless you give it a result sooner',
};

export function unknownSession(opened: OpenedStore, sessionId: string, advice: string = ''): CommandError {
  // It may be a store's URL, typed in the wrong place.
  const problem = `There is no session ${shellWord(redact(sessionId))} in ${opened.name}`;
  return new CommandError(`${problem}. ${advice}List them with: ${commandLine(opened, 'ls')}`);
}

export async function statusOrThrow(opened: OpenedStore, sessionId: string): Promise<SessionStatus> {
  const status = await opened.sessions.status(sessionId);
  if (!status) throw unknownSession(opened, sessionId);
  return status;
}

/** A row as `--json` prints it: the library's status, and what the row adds. */
export function jsonOf({ sessionId, state, status, reason, detail, triggers }: Row): object {
  return { sessionId, state, ...status, reason, detail, triggers };
}

/** Where a session stands, what it cost, and what waits. */
export function printSummary(terminal: Terminal, opened: OpenedStore, row: Row, answer: string | undefined): void {
  const { sessionId, state, detail, agent, usage, updatedAt } = row;
  const field = (name: string, value: string): void =>
    terminal.print(`${terminal.paint('dim', name.padEnd(8))} ${value}`);
  const why = whyOf(row);
  field('Session', shellWord(sessionId));
  if (agent) field('Agent', visible(agent));
  field(
    'State',
    `${terminal.paint(STATE_STYLES[state], state)}${why && ` (${why})`}${detail ? `: ${brief(detail, 2000)}` : ''}`,
  );
  if (usage) {
    const unpriced = usage.unpricedReplies > 0 ? ` (no price for ${counted(usage.unpricedReplies, 'model call')})` : '';
    field('Cost', `${formatCost(usage)}${unpriced}, ${formatTokens(usage)}`);
  }
  if (updatedAt) field('Updated', `${formatTime(updatedAt)} (${fromNow(updatedAt)})`);
  for (const trigger of row.triggers) {
    const more = trigger.detail ? `: ${brief(trigger.detail, 2000)}` : '';
    field('Trigger', `${describeTrigger(trigger)} of ${visible(trigger.agentId)}${more}`);
  }
  for (const { text, at } of row.queued) field('Queued', `${brief(text, 200)}${at ? ` (at ${formatTime(at)})` : ''}`);
  if (answer) field('Answer', visibleLines(redact(answer), ' '.repeat(9)));
  for (const need of [...row.needs, ...row.sleeps]) printNeed(terminal, opened, sessionId, need);
}

/** A call with its whole input, unmasked because a person is to judge it, and the commands that answer it. */
export function printNeed(terminal: Terminal, opened: OpenedStore, sessionId: string, need: Need): void {
  const { kind, name, callId, input } = need;
  const line = (command: string): string => commandLine(opened, command, sessionId, callId);
  terminal.print(`\n${terminal.paint('yellow', NEED_TITLES[kind])}: ${terminal.paint('bold', visible(name))}`);
  for (const part of exactJson(input).split('\n')) terminal.print(`    ${part}`);
  const answers = kind === 'approval' ? [line('approve'), line('deny')] : [`${line('resolve')} <result>`];
  for (const answer of answers) terminal.print(`  ${terminal.paint('cyan', answer)}`);
}
