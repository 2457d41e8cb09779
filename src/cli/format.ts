import type { Usage } from '../index.js';
import { printable } from '../support/text.js';
import type { Row, TriggerRow } from './overview.js';
import { type Style, visible } from './terminal.js';

export const STATE_STYLES: Readonly<Record<string, Style>> = {
  running: 'cyan',
  paused: 'yellow',
  stopped: 'yellow',
  completed: 'green',
  crashed: 'red',
  failed: 'red',
  unreadable: 'red',
};

/** Stored text as one short line, with keys masked. */
export function brief(text: string, maxChars: number): string {
  return visible(printable(text, maxChars));
}

/** `toLocaleString` would first load the locale's data, which is a tenth of a short command's time. */
function withCommas(count: number): string {
  return count.toFixed(0).replace(/\B(?=(?:\d{3})+$)/g, ',');
}

export function counted(count: number, noun: string): string {
  return `${withCommas(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 60_000) return `${Math.floor(ms / 100) / 10}s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes}m`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h${minutes % 60}m` : `${Math.floor(minutes / 1440)}d`;
}

/** Such as `5m ago` or `in 2h0m`. */
export function fromNow(time: number): string {
  const ms = time - Date.now();
  const span = formatDuration(Math.max(1000, Math.round(Math.abs(ms) / 1000) * 1000));
  return ms > 0 ? `in ${span}` : `${span} ago`;
}

/** Local time, as `2030-01-31 09:00:00`. */
export function formatTime(time: number): string {
  const local = new Date(time - new Date(time).getTimezoneOffset() * 60_000);
  return local.toJSON()?.replace('T', ' ').slice(0, -5) ?? 'never';
}

export function formatTokens({ inputTokens, outputTokens, totalTokens, unmeasuredReplies }: Usage): string {
  if (totalTokens === 0 && unmeasuredReplies > 0) return 'tokens not reported';
  const more = unmeasuredReplies > 0 ? '+' : '';
  return `${withCommas(inputTokens)}${more} in, ${withCommas(outputTokens)}${more} out`;
}

/** Why a session is where it is, in a word or two. */
export function whyOf({ reason, resumeAt, state, queued, status, sleeps }: Row): string {
  const dueAt = state === 'queued' ? queued[0]?.at : resumeAt;
  const isAnswered = state === 'paused' && (reason === 'approval' || reason === 'waiting') && !status?.pending.length;
  const next = isAnswered ? 'ready to resume' : dueAt && `due ${fromNow(dueAt)}`;
  const behind = state !== 'queued' && queued.length > 0 && `${queued.length} queued`;
  const isAsleep = reason === 'waiting' && sleeps.length > 0 && sleeps.length === status?.pending.length;
  return [isAsleep ? 'sleeping' : reason && visible(reason), next, behind].filter(Boolean).join(', ');
}

export function describeTrigger({ phase, reason, dueAt, rounds }: TriggerRow): string {
  const why = reason ? ` (${visible(reason)})` : dueAt ? ` (due ${fromNow(dueAt)})` : '';
  return `${phase}${why}, ${counted(rounds, 'round')}`;
}
