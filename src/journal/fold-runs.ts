import { addUsage, NO_USAGE } from '../model/usage.js';
import { isOver } from './ending.js';
import type { FactOf, Ownership, Post, Route } from './entry.js';
import { shortenUnanswered } from './fold-cuts.js';
import { expectNoOpenCalls } from './fold-iterations.js';
import { admitMessage, deliverInbox, noteMessageId, takeLeftOver } from './fold-messages.js';
import { digestOf, MessageIndex } from './message-index.js';
import { Posts } from './posts.js';
import { RunState } from './run-state.js';
import type { SessionState } from './session-state.js';

export function foldRun(session: SessionState, fact: FactOf<'run'>): void {
  const { content, history, messageId, unattended } = fact;
  const before = session.run;
  expectNoOpenCalls(session);
  const leftOver = session.unchecked && takeLeftOver(session);
  if (before.number > 0) {
    session.earlierUsage = session.usage;
    session.run = new RunState();
  }
  const { run } = session;
  run.number = before.number + 1;
  if (session.length > 0) run.start = session.length;
  run.messageId = messageId;
  run.budget = fact.budget;
  run.stopped = messageId !== undefined && session.posts?.stoppedMessages.delete(messageId) === true;
  takeOwnership(session, fact);
  setRoute(session, fact.route);
  noteMessageId(session, messageId, content);
  session.posts?.withdrawRounds();

  if (!unattended && !fact.unchecked && !fact.cancelled) session.unknown.allowRepeats();
  if (before.ending?.status === 'completed') session.unknown.dropKeys();
  if (history) {
    session.prompt.replace(history);
    if (!unattended || history.length === 0) session.unread = undefined;
    session.unknown.afterCut(history, unattended === true);
    const earlierTasks = history.filter(({ role }) => role === 'user');
    Object.assign(session, { task: [], earlierTasks, cutWords: undefined, uncut: undefined, firstRun: run.number });
  } else if (before.ending?.reason === 'context_overflow') shortenUnanswered(session);

  if (history?.length === 0 && session.active) session.active = undefined;
  if (!unattended) {
    if (session.outageMs) session.outageMs = undefined;
    session.userRun = run.number;
    session.usageBeforeUser = session.earlierUsage;
  }
  if (fact.cancelled) {
    if (leftOver?.length) session.inbox = leftOver;
    return;
  }
  if (leftOver?.length && !history) run.leftOver = leftOver;
  const isHeld = fact.unchecked || run.leftOver;
  // A run with no owner is not stored as it goes, so no restart finds it.
  if (isHeld || (history && fact.owner !== undefined)) run.digest = digestOf(fact);
  if (isHeld) run.unchecked = fact;
  else admitMessage(session, fact);
}

export function foldClaim(session: SessionState, fact: FactOf<'claim'>): void {
  const { run } = session;
  if (!run.ending) run.crashes++;
  session.prompt.mayHaveBeenSent ||= !run.ending && !run.calls;
  if (isOver(run.ending))
    Object.assign(run, { crashes: 0, corrections: undefined, overflowed: false, stopped: false, halt: undefined });
  run.ending = undefined;
  run.budget = fact.budget ?? run.budget;
  takeOwnership(session, fact);
}

export function foldEnd(session: SessionState, { ending, interrupted }: FactOf<'end'>): void {
  session.transitions++;
  session.run.ending = ending;
  if (ending.status === 'paused' && ending.reason === 'outage') session.outageMs = ending.totalMs;
  if (ending.status === 'paused') return;
  session.prompt.mayHaveBeenSent ||= interrupted === true;
  deliverInbox(session);
  // A message that was called off, or that does not fit, would hold up every later round.
  if (ending.reason === 'user_interrupted' || ending.reason === 'context_overflow') session.unread = undefined;
  session.run.answer = undefined;
}

export function foldPost(session: SessionState, post: Post): void {
  session.length++;
  session.posts ??= new Posts();
  const { posts, run } = session;
  if (post.type === 'message') {
    const isLate = post.follows !== undefined && post.follows !== run.number;
    if (!isLate && !session.knows(post.messageId)) posts.messages.set(post.messageId, post);
    setRoute(session, post.route);
  } else if (post.type === 'decision') {
    if (session.unanswered?.has(post.callId)) posts.decisions.set(post.callId, post);
  } else if (post.type === 'outcome') {
    posts.outcomes.set(post.callId, post);
  } else if (post.type === 'removal') {
    session.removal = post.owner;
  } else if (post.messageId !== undefined) {
    if (!posts.stop(post.messageId)) return;
    session.messageIds ??= new MessageIndex();
    session.messageIds.withdraw(post.messageId);
  } else {
    run.stopped ||= post.run === run.number;
    for (const job of session.jobs?.values() ?? []) job.quiet = true;
  }
}

export function foldUsage(session: SessionState, { usage, child }: FactOf<'usage'>): void {
  session.run.usage = addUsage(session.run.usage, usage);
  if (child === undefined) return;
  session.run.crashes = 0; // its child has made progress
  // A subagent that a tool calls by itself is never found again, and so never counted twice.
  const jobs = [...(session.run.calls ?? []), ...(session.jobs?.values() ?? [])];
  if (!jobs.some((job) => job.child?.sessionId === child)) return;
  session.childUsage ??= new Map();
  session.childUsage.set(child, addUsage(session.childUsage.get(child) ?? NO_USAGE, usage));
}

function takeOwnership(session: SessionState, { owner, agent }: Ownership): void {
  session.transitions++;
  session.run.owner = owner;
  session.agent = agent ?? session.agent;
}

function setRoute(session: SessionState, route: Route | undefined): void {
  if (route) session.route = { ...session.route, ...route };
}
