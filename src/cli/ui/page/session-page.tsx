import type { ComponentChildren, VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { formatCost } from '../../cost.js';
import { counted, formatTime, formatTokens, fromNow } from '../../format.js';
import type { SessionView } from '../protocol.js';
import { sessionHref } from './address.js';
import { Button, Field } from './answer-forms.js';
import { Charts } from './charts.js';
import { Needs } from './needs.js';
import { Ago, Alert, Header, State, Unavailable, useTitle, whyOf, withDetail } from './parts.js';
import { ask, usePoll } from './requests.js';
import { Text } from './text.js';
import { TimelinePane, type View } from './timeline-pane.js';

const MAX_QUEUED = 5;

export function SessionPage({ sessionId }: { readonly sessionId: string }): VNode {
  const [view, setView] = useState<View>({});
  const { data: session, problem } = usePoll('session', { sessionId });
  const timeline = usePoll('timeline', { sessionId, ...view });
  const name = session?.parentId === undefined ? sessionId : 'Subagent';
  useTitle(name, session?.needCount ?? 0);
  const header = (
    <Header>
      <nav class="where" aria-label="Breadcrumb">
        <a href="/#">Sessions</a>
        {session?.parentId !== undefined && (
          <a href={sessionHref(session.parentId)}>
            <Text>{session.parentId}</Text>
          </a>
        )}
      </nav>
    </Header>
  );
  if (problem && (!session || problem.code === 'unknown_session')) {
    return (
      <>
        {header}
        <Unavailable problem={problem} />
      </>
    );
  }
  return (
    <>
      {header}
      <Alert text={problem?.message} />
      <main class="columns session">
        <div class="about">
          <div class="heading">
            <h1>
              <Text>{name}</Text>
            </h1>
            {session ? <State name={session.state} /> : <p class="working">Reading…</p>}
          </div>
          {session && <Facts session={session} />}
          {session && <Needs needs={session.needs} count={session.needCount} />}
          <Charts points={timeline.data?.points ?? []} onPick={(place) => setView({ place })} />
          {session?.usage && session.parentId === undefined && <Posts session={session} />}
        </div>
        <TimelinePane sessionId={sessionId} session={session} timeline={timeline} view={view} onView={setView} />
      </main>
    </>
  );
}

function Facts({ session }: { readonly session: SessionView }): VNode {
  const { agent, usage, updatedAt, triggers, queued } = session;
  const fact = (label: string, value: ComponentChildren): ComponentChildren =>
    value && (
      <div>
        <dt>{label}</dt>
        <dd>{typeof value === 'string' ? <Text>{value}</Text> : value}</dd>
      </div>
    );
  const unpriced = usage?.unpricedReplies ? ` (no price for ${counted(usage.unpricedReplies, 'model call')})` : '';
  return (
    <dl class="card facts">
      {fact('Why', whyOf({ ...session, triggers: [] }))}
      {fact('Agent', agent)}
      {fact('Cost', usage && formatCost(usage) + unpriced)}
      {fact('Tokens', usage && formatTokens(usage))}
      {fact('Updated', updatedAt ? <Ago time={updatedAt} /> : undefined)}
      {triggers.map(({ agentId, phase, reason, detail, dueAt, rounds }) => {
        const why = dueAt ? `. The next is due ${fromNow(dueAt)}` : reason ? `. ${withDetail(reason, detail)}` : '';
        return fact('Trigger', `${agentId} is ${phase} after ${counted(rounds, 'round')}${why}`);
      })}
      {queued
        .slice(0, MAX_QUEUED)
        .map(({ text, at }) => fact('Queued', `${text.slice(0, 200)}${at ? ` (at ${formatTime(at)})` : ''}`))}
      {fact('Queued', queued.length > MAX_QUEUED && `and ${queued.length - MAX_QUEUED} more`)}
    </dl>
  );
}

/** A message to the agent, and the stop. */
function Posts({ session: { sessionId, stoppable, needs } }: { readonly session: SessionView }): VNode {
  const [text, setText] = useState('');
  const [said, setSaid] = useState<{ done?: string; failure?: string }>({});
  const [isSure, setSure] = useState(false);
  // One id for one text, so that a second click, or a try after a lost reply, sends nothing twice.
  const messageId = useRef('');

  function write(written: string): void {
    messageId.current = crypto.randomUUID();
    setText(written);
  }
  async function send(): Promise<void> {
    const { problem } = await ask('send', { sessionId, text, messageId: messageId.current });
    setSaid(problem ? { failure: problem.message } : { done: 'Sent. The agent reads it when it runs.' });
    if (!problem) setText('');
  }
  async function stop(): Promise<void> {
    const { data: wasStopped, problem } = await ask('stop', { sessionId });
    setSaid(problem ? { failure: problem.message } : { done: wasStopped ? 'Stopped.' : 'There was nothing to stop.' });
    setSure(false);
  }
  const deniesCalls = text !== '' && needs.some(({ kind }) => kind === 'approval');
  return (
    <section class="card form posts" aria-label="Write to the agent">
      <Field label="Message to the agent" value={text} onChange={write} />
      <Button label="Send" isOff={text.trim() === ''} onClick={send} />
      {stoppable && (
        <Button label={isSure ? 'Keep it going' : `Stop the ${stoppable}…`} onClick={() => setSure(!isSure)} />
      )}
      {stoppable && isSure && <Button kind="primary" label="Stop it" onClick={stop} />}
      <p class="hint" role="status">
        {deniesCalls ? 'A message denies the calls that wait for approval.' : said.done}
      </p>
      <Alert text={said.failure} />
    </section>
  );
}
