import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { fromNow } from '../../format.js';
import type { SessionNeed } from '../protocol.js';
import { sessionHref } from './address.js';
import { ApprovalForm, type Post, ResultForm, UnknownForm } from './answer-forms.js';
import { Ago, Alert, whole } from './parts.js';
import { Text, Value } from './text.js';

const KINDS = {
  approval: { title: 'Approve?', Form: ApprovalForm },
  unknown: { title: 'Did it happen?', Form: UnknownForm },
  result: { title: 'Waits for an answer', Form: ResultForm },
  sleep: { title: 'Sleeps', Form: ResultForm },
};

const TOO_LATE = 'Already answered, or expired. Nothing was changed from here.';

interface NeedsProps {
  readonly needs: readonly SessionNeed[];
  readonly count: number;
  readonly linksToSessions?: boolean;
  readonly children?: ComponentChildren;
}

/**
 * The calls that wait for a person. A card keeps its place and its size until it is cleared, and a new one goes last,
 * so that no other call's button slides under a click.
 */
export function Needs({ needs, count, linksToSessions = false, children }: NeedsProps): VNode | null {
  // Another input is another card, so that none changes under its reader.
  const keyOf = ({ sessionId, kind, callId, input }: SessionNeed): string =>
    JSON.stringify([sessionId, kind, callId, input]);
  const waiting = new Map(needs.map((need) => [keyOf(need), need]));
  const shown = useRef(waiting);
  const [, redraw] = useState({});
  shown.current = new Map([...shown.current, ...waiting]);
  if (shown.current.size === 0) return null;
  const onlySleeps = [...shown.current.values()].every(({ kind }) => kind === 'sleep');

  function clear(): void {
    shown.current = waiting;
    redraw({});
  }
  return (
    <section class="needs" aria-labelledby="needs">
      <div class="heading">
        <h2 id="needs">{onlySleeps ? 'Goes on by itself' : 'Needs you'}</h2>
        {!onlySleeps && <span class={count > 0 ? 'count due' : 'count'}>{whole(count)}</span>}
        {shown.current.size > waiting.size && (
          <button type="button" class="quiet" onClick={clear}>
            Clear answered
          </button>
        )}
      </div>
      {[...shown.current].map(([key, need]) => (
        <Card key={key} need={need} isWaiting={waiting.has(key)} linksToSession={linksToSessions} />
      ))}
      {children}
    </section>
  );
}

interface CardProps {
  readonly need: SessionNeed;
  readonly isWaiting: boolean;
  readonly linksToSession: boolean;
}

function Card({ need, isWaiting, linksToSession }: CardProps): VNode {
  const { kind, name, input, sessionId, resumeAt } = need;
  const { title, Form } = KINDS[kind];
  const [outcome, setOutcome] = useState<string>();
  const [failure, setFailure] = useState<string>();
  const isPosting = useRef(false);
  const status = useRef<HTMLParagraphElement>(null);
  useEffect(() => void (outcome && status.current?.focus({ preventScroll: true })), [outcome]);

  // The same call may come to wait again.
  useEffect(() => void (isWaiting && setOutcome(undefined)), [isWaiting]);

  const post: Post = async (done, send) => {
    if (isPosting.current) return;
    isPosting.current = true;
    const { problem } = await send();
    isPosting.current = false;
    const isLate = problem?.code === 'not_pending' || problem?.code === 'unknown_session';
    setFailure(isLate ? undefined : problem?.message);
    if (isLate || !problem) setOutcome(isLate ? TOO_LATE : `${done}. The agent takes it from here when it runs.`);
  };
  const settled = outcome ?? (isWaiting || isPosting.current ? undefined : TOO_LATE);
  return (
    <article class={`card need ${settled ? 'settled' : kind}`} aria-label={`${title} ${name}`}>
      <header>
        <h3>
          <span class="ask">{title}</span> <Text>{name}</Text>
        </h3>
        <p>
          {linksToSession && (
            <a href={sessionHref(sessionId)}>
              <Text>{sessionId}</Text>
            </a>
          )}
          <Ago time={need.updatedAt} />
        </p>
      </header>
      <Value value={input} />
      <p class="hint codes">Each marked code is a character that does not show.</p>
      {kind === 'unknown' && <p class="hint">This call started, but its result was lost. Check before you answer.</p>}
      {kind !== 'unknown' && resumeAt && <p class="hint">The session goes on by itself {fromNow(resumeAt)}.</p>}
      <div class="answer">
        <div inert={settled !== undefined}>
          <Form need={need} post={post} />
          <Alert text={failure} />
        </div>
        <p ref={status} role="status" tabIndex={-1}>
          {settled}
        </p>
      </div>
    </article>
  );
}
