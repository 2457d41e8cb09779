import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Decision, Resolution } from '../../../index.js';
import { exactJson, parseExactJson } from '../../exact.js';
import type { SessionNeed } from '../protocol.js';
import { type Answer, ask } from './requests.js';

/** Sends an answer. `done` is what the card says once it is stored. */
export type Post = (done: string, send: () => Promise<Answer<null>>) => Promise<void>;

interface FormProps {
  readonly need: SessionNeed;
  readonly post: Post;
}

export function ApprovalForm({ need: { sessionId, callId, input }, post }: FormProps): VNode {
  const [reason, setReason] = useState('');
  const [edited, setEdited] = useState<string>();
  const decide = (decision: Decision): Promise<Answer<null>> => ask('decide', { sessionId, callId, decision });
  const form = useRef<HTMLDivElement>(null);
  const isEditing = edited !== undefined;
  const wasEditing = useRef(false);
  // The button that had the focus is gone. It must not pass to one that decides.
  useLayoutEffect(() => {
    if (isEditing !== wasEditing.current) form.current?.querySelector<HTMLElement>('textarea, .quiet')?.focus();
    wasEditing.current = isEditing;
  }, [isEditing]);
  if (isEditing) {
    const approve = (): Promise<Answer<null>> => withJson(edited, (changed) => decide({ input: changed as object }));
    return (
      <div class="form" ref={form}>
        <Field label="Input, as JSON" value={edited} onChange={setEdited} isCode />
        <Button kind="primary" label="Approve this input" onClick={() => post('Approved with your input', approve)} />
        <Button label="Cancel" onClick={() => setEdited(undefined)} />
      </div>
    );
  }
  return (
    <div class="form" ref={form}>
      <Button kind="primary" label="Approve" onClick={() => post('Approved', () => decide(true))} />
      <Button label="Deny" onClick={() => post('Denied', () => decide(reason.trim() ? { deny: reason } : false))} />
      <input
        aria-label="Reason to deny"
        placeholder="Reason to deny"
        value={reason}
        onInput={({ currentTarget }) => setReason(currentTarget.value)}
      />
      <Button kind="quiet" label="Edit" onClick={() => setEdited(exactJson(input))} />
    </div>
  );
}

export function ResultForm({ need, post }: FormProps): VNode {
  const [text, setText] = useState('');
  const [isJson, setJson] = useState(false);
  const isBlank = text.trim() === '';
  const send = (output: unknown): Promise<Answer<null>> => resolve(need, { output });
  const answer = (): Promise<void> => post('Answered', () => (isJson ? withJson(text, send) : send(text)));
  const fail = (): Promise<void> => post('Sent as an error', () => resolve(need, { error: text }));
  return (
    <div class="form">
      <Field label="Your answer" value={text} onChange={setText} />
      <Button kind="primary" label="Answer" isOff={isBlank} onClick={answer} />
      <Button label="Send as an error" isOff={isBlank} onClick={fail} />
      <label class="check">
        <input type="checkbox" checked={isJson} onChange={() => setJson(!isJson)} /> JSON
      </label>
    </div>
  );
}

export function UnknownForm({ need, post }: FormProps): VNode {
  const [note, setNote] = useState('');
  const told = (verdict: string): string => `A person checked: the call ${verdict}. ${note}`.trim();
  const happened = (): Promise<Answer<null>> => resolve(need, { output: told('took effect') });
  const didNot = (): Promise<Answer<null>> => resolve(need, { error: told('did not take effect') });
  return (
    <div class="form">
      <Field label="What you found (optional)" value={note} onChange={setNote} />
      <Button label="It happened" onClick={() => post('Recorded as done', happened)} />
      <Button label="It did not happen" onClick={() => post('Recorded as not done', didNot)} />
    </div>
  );
}

function resolve({ sessionId, callId }: SessionNeed, result: Resolution): Promise<Answer<null>> {
  return ask('resolve', { sessionId, callId, result });
}

async function withJson(text: string, send: (value: unknown) => Promise<Answer<null>>): Promise<Answer<null>> {
  try {
    return send(parseExactJson(text));
  } catch (error) {
    return { problem: { code: 'bad_request', message: `That JSON cannot be used: ${(error as Error).message}` } };
  }
}

interface FieldProps {
  readonly label: string;
  readonly value: string;
  readonly isCode?: boolean;
  onChange(value: string): void;
}

export function Field({ label, value, isCode = false, onChange }: FieldProps): VNode {
  return (
    <textarea
      class={isCode ? 'code' : undefined}
      aria-label={label}
      placeholder={label}
      rows={Math.min(20, value.split('\n').length)}
      spellcheck={false}
      value={value}
      onInput={({ currentTarget }) => onChange(currentTarget.value)}
    />
  );
}

interface ButtonProps {
  readonly label: string;
  readonly kind?: 'primary' | 'quiet';
  readonly isOff?: boolean;
  onClick(): unknown;
}

export function Button({ label, kind, isOff = false, onClick }: ButtonProps): VNode {
  return (
    <button type="button" class={kind} aria-disabled={isOff} onClick={() => isOff || onClick()}>
      {label}
    </button>
  );
}
