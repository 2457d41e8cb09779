// React writes all that a model or a tool said as text, so none of it is ever read as HTML.
import { useChat } from '@ai-sdk/react';
import { getToolName, isToolUIPart } from 'ai';
import { type ReactNode, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { chat, load, type Message, stopRun } from './chat.js';

/** Invisible characters are spelt out, so that the person reads what the tool will get. */
const spelt = (input: unknown): string =>
  JSON.stringify(input, null, 2).replace(/[\p{Cf}\p{DI}\p{Zl}\p{Zp}\x7f-\x9f]/gu, encodeURI);

function Part({ part, from, isLast }: { part: Message['parts'][number]; from: string; isLast: boolean }): ReactNode {
  if (part.type === 'text') return <p className={from}>{part.text}</p>;
  if (part.type === 'reasoning') return <p className="reasoning">{part.text}</p>;
  if (part.type === 'source-url') {
    return (
      <p>
        <a href={part.url}>{part.title ?? part.url}</a>
      </p>
    );
  }
  if (!isToolUIPart(part)) return null;

  const name = getToolName(part);
  // A later message denies what was still asked.
  const isDenied = part.state === 'output-denied' || (part.state === 'approval-requested' && !isLast);
  if (isDenied || part.state !== 'approval-requested') {
    const output = part.state === 'output-available' ? JSON.stringify(part.output) : part.errorText;
    return <p className="tool">{`${name} → ${isDenied ? 'denied' : (output ?? '…')}`}</p>;
  }
  // The second click of a double click is ignored: by then another call's button may be in this place.
  const decide = (approved: boolean) => (click: { detail: number }) =>
    click.detail < 2 && chat.addToolApprovalResponse({ id: part.approval.id, approved });
  return (
    <section aria-label="Approval">
      <strong>Run {name}?</strong>
      <pre>{spelt(part.input)}</pre>
      <button type="button" className="primary" onClick={decide(true)}>
        Approve
      </button>
      <button type="button" onClick={decide(false)}>
        Deny
      </button>
    </section>
  );
}

function Page(): ReactNode {
  const { messages, status, error, sendMessage } = useChat({ chat });
  const [text, setText] = useState('');
  const run = messages.at(-1)?.metadata;
  const isWorking = status === 'submitted' || status === 'streaming';
  const state = error?.message ?? (isWorking ? 'Working' : run?.reason ? `${run.status}: ${run.reason}` : 'Ready');
  return (
    <>
      <header>
        <h1>loopwright</h1>
        <output>{state}</output>
      </header>
      <main role="log">
        <div>
          {messages.flatMap(({ id, role, parts }) =>
            parts.map((part, index) => (
              <Part key={`${id} ${index}`} part={part} from={role} isLast={id === messages.at(-1)?.id} />
            )),
          )}
        </div>
      </main>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (text.trim()) void sendMessage({ text });
          setText('');
        }}
      >
        <input
          aria-label="Message"
          placeholder="Give a task, or steer the one that is running"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <button type="submit" className="primary">
          Send
        </button>
        <button type="button" disabled={!isWorking && run?.status !== 'paused'} onClick={stopRun}>
          Stop
        </button>
      </form>
    </>
  );
}

createRoot(document.getElementById('root') as HTMLElement).render(<Page />);
void load();
