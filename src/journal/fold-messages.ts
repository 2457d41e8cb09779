// Part of the fold. How the user's and the loop's messages reach the history.

import { type Message, type MessagePart, userMessage } from '../model/message.js';
import type { FactOf, HookRecord } from './entry.js';
import { leaveOutFiles } from './fold-cuts.js';
import { expectNoOpenCalls } from './fold-iterations.js';
import { MessageIndex } from './message-index.js';
import type { UserInput } from './run-state.js';
import type { SessionState } from './session-state.js';

export function admitMessage(session: SessionState, { content, unattended }: UserInput): void {
  session.run.message = session.prompt.push({ role: 'user', content });
  if (unattended) return;
  for (const message of session.task) {
    session.earlierTasks ??= [];
    session.earlierTasks.push(message);
  }
  session.task = [session.run.message];
  noteUnread(session, session.run.message);
}

function noteUnread(session: SessionState, message: Message): void {
  session.unread ??= [];
  session.unread.push(message);
}

export function foldSteer(session: SessionState, { text, messageId, unattended, unchecked }: FactOf<'steer'>): void {
  const { content } = userMessage(text);
  session.inbox ??= [];
  session.inbox.push({ content, unattended, unchecked });
  noteMessageId(session, messageId, content);
  if (!unattended && !unchecked) session.unknown.allowRepeats();
  if (!unattended && session.outageMs) session.outageMs = undefined;
}

export function foldCheckedMessage(session: SessionState, { stop, text }: HookRecord): void {
  const { run, unchecked: held } = session;
  if (!held) throw new Error('no message waits for it');
  const files = held.content.filter(({ type }) => type === 'file');
  const content = text === undefined ? held.content : [...userMessage(text).content, ...files];
  const passed: UserInput[] = stop ? [] : [{ content, unattended: held.unattended }];
  if (!stop && !held.unattended) session.unknown.allowRepeats();
  if (run.leftOver?.shift()) for (const message of passed) admitMessage(session, message);
  else if (held === run.unchecked) {
    run.unchecked = undefined;
    for (const message of passed) admitMessage(session, message);
  } else {
    const inbox = session.inbox?.flatMap((message) => (message === held ? passed : message));
    session.inbox = inbox?.length ? inbox : undefined;
  }
}

/** The unchecked messages, but for one that `beforeRun` has failed on, which could fail every later run too. */
export function takeLeftOver(session: SessionState): UserInput[] {
  const { leftOver = [], unchecked = [], ending } = session.run;
  const waiting = [leftOver, unchecked, session.inbox ?? []].flat();
  session.inbox = undefined;
  return waiting.slice(Number(leftOver.length > 0 || ending?.reason === 'hook_error'));
}

export function deliverInbox(session: SessionState): void {
  expectNoOpenCalls(session);
  // What follows a message that waits for `beforeRun` waits too.
  while (session.inbox?.[0] && session.inbox[0] !== session.unchecked && !session.run.unchecked) {
    const { content, unattended } = session.inbox.shift() as UserInput;
    const message = appendMessage(session, { role: 'user', content });
    if (session.run.setup) session.run.setup = undefined;
    if (unattended) continue;
    session.task.push(message);
    noteUnread(session, message);
    session.run.afterUser = true;
  }
  if (session.inbox?.length === 0) session.inbox = undefined;
}

export function foldNote(session: SessionState, { source, text, callId = '', unknown, earlier }: FactOf<'note'>): void {
  const { run } = session;
  if (source === 'unknown') {
    // Another session's calls follow the task. The session's own are told where the prompt lost them.
    if (unknown) appendMessage(session, userMessage(text));
    else session.prompt.insertAtCut(userMessage(text));
    session.unknown.addFromOtherSession(unknown);
    session.unknown.markTold();
    return;
  }
  if (source === 'files') leaveOutFiles(session, earlier === true);
  appendMessage(session, userMessage(text));
  if (source === 'condition') run.nudges = [...(run.nudges ?? []), text];
  else if (source === 'expired') session.jobs?.delete(callId);
  else if (source === 'outcome') {
    session.jobs?.delete(callId);
    session.posts?.outcomes.delete(callId);
    session.unknown.resolve(callId);
  } else run.corrections = { ...run.corrections, [source]: (run.corrections?.[source] ?? 0) + 1 };
  session.unknown.addFromOtherSession(unknown);
}

export function appendMessage(session: SessionState, message: Message): Message {
  expectNoOpenCalls(session);
  session.run.answer = undefined;
  return session.prompt.push(message);
}

export function noteMessageId(
  session: SessionState,
  messageId: string | undefined,
  content: readonly MessagePart[],
): void {
  if (messageId === undefined) return;
  session.messageIds ??= new MessageIndex();
  session.messageIds.add(messageId, session.run.number, content);
  session.posts?.messages.delete(messageId);
}
