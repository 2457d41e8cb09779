import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Ending } from '../../../index.js';
import { formatTime, fromNow } from '../../format.js';
import type { Problem, Stretch, Summary } from '../protocol.js';
import { Text } from './text.js';

type PauseReason = Extract<Ending, { status: 'paused' }>['reason'];

const TYPING_PAUSE_MS = 150;

const PAUSES: Readonly<Record<PauseReason, string>> = {
  approval: 'Waits for approval',
  waiting: 'Waits for an answer',
  rate_limited: 'Waits out a rate limit',
  outage: 'Waits for a provider that is down',
  suspended: 'Suspended. Start the agent to go on',
  forked: 'Forked in the middle of a run',
};

export const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 }).format;
export const whole = new Intl.NumberFormat('en-US').format;

export function useTitle(title: string, needCount: number): void {
  useEffect(() => {
    document.title = `${needCount > 0 ? `(${needCount}) ` : ''}${title} · loopwright`;
  }, [title, needCount]);
}

export function Header({ children }: { readonly children?: ComponentChildren }): VNode {
  return (
    <header class="top">
      <a class="brand" href="/#">
        <img src="/icon.svg" alt="" /> loopwright
      </a>
      {children}
    </header>
  );
}

export function State({ name }: { readonly name: string }): VNode {
  return <span class={`state ${name}`}>{name}</span>;
}

/** Why a session is where it is. */
export function whyOf({ state, reason, detail, resumeAt, triggers, pendingCount, sleepCount }: Summary): string {
  if (state === 'crashed') return 'Its process died. Start the agent to go on';
  if (state === 'queued') return 'A message waits for the agent';
  if (state === 'paused') {
    const waitsForCalls = reason === 'approval' || reason === 'waiting';
    if (waitsForCalls && pendingCount === 0) return 'Waits only for the agent to take it up';
    const why = waitsForCalls && pendingCount === sleepCount ? 'Sleeps' : PAUSES[reason as PauseReason];
    return withDetail(resumeAt ? `${why}, due ${fromNow(resumeAt)}` : why, detail);
  }
  const resting = triggers.find((trigger) => trigger.reason && trigger.reason !== 'new');
  // A round that completed says less than the reason why no other followed it.
  if (resting && (state === 'completed' || state === 'external')) return withDetail(resting.reason, resting.detail);
  return state === 'completed' ? '' : withDetail(reason, detail);
}

export function withDetail(reason: string | undefined, detail: string | undefined): string {
  return [reason, detail].filter(Boolean).join(': ');
}

export function Ago({ time }: { readonly time: number | undefined }): VNode | null {
  const [, tick] = useState(0);
  const isRecent = Date.now() - (time ?? 0) < 60_000;
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 30_000);
    return () => clearInterval(timer);
  }, []);
  return time ? <time title={formatTime(time)}>{isRecent ? 'just now' : fromNow(time)}</time> : null;
}

export function Alert({ text }: { readonly text: string | undefined }): VNode | null {
  if (!text) return null;
  return (
    <p class="alert" role="alert">
      <Text>{text}</Text>
    </p>
  );
}

export function Empty({ title, children }: { readonly title: string; readonly children?: ComponentChildren }): VNode {
  return (
    <div class="empty" role="status">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** In place of a page that has nothing to show yet. */
export function Unavailable({ problem }: { readonly problem: Problem | undefined }): VNode {
  if (!problem) return <Empty title="Reading the store…" />;
  if (problem.code === 'unknown_session') {
    return (
      <Empty title="There is no such session">
        It may have been removed. <a href="/#">See all sessions</a>
      </Empty>
    );
  }
  const title = problem.code === 'wrong_token' ? 'This page needs its token' : 'The store cannot be shown';
  return (
    <Empty title={title}>
      <Text>{problem.message}</Text>
    </Empty>
  );
}

interface SearchProps {
  readonly label: string;
  readonly value: string;
  onSearch(words: string): void;
}

/** The key `/` leads to it. */
export function SearchBox({ label, value, onSearch }: SearchProps): VNode {
  const [typed, setTyped] = useState(value);
  useEffect(() => setTyped((now) => (value === '' ? '' : now)), [value]);
  useEffect(() => {
    const timer = setTimeout(() => typed !== value && onSearch(typed), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <label class="search">
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={500}
        value={typed}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
      <kbd>/</kbd>
    </label>
  );
}

interface PagerProps {
  readonly stretch: Stretch;
  readonly labels: readonly [back: string, forward: string];
  onMove(start: number): void;
}

export function Pager({ stretch: { start, size, total }, labels, onMove }: PagerProps): VNode | null {
  if (start === 0 && total <= size) return null;
  const move = (label: string, to: number, isPossible: boolean): VNode => (
    <button type="button" aria-disabled={!isPossible} onClick={() => isPossible && onMove(to)}>
      {label}
    </button>
  );
  return (
    <nav class="pager" aria-label="Pages">
      <span>
        {whole(start + 1)}–{whole(Math.min(total, start + size))} of {whole(total)}
      </span>
      {move('First', 0, start > 0)}
      {move(labels[0], Math.max(0, start - size), start > 0)}
      {move(labels[1], start + size, start + size < total)}
    </nav>
  );
}
