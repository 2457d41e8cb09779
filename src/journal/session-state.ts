import { type Message, type MessagePart, userMessage } from '../model/message.js';
import { addUsage, NO_USAGE, type Usage } from '../model/usage.js';
import { Answers } from '../stop/answers.js';
import type { Iteration } from '../stop/views.js';
import { describeError } from '../support/errors.js';
import { deepFreeze } from '../support/json.js';
import { type AgentRecord, isPost, type JournalEntry, type Route, type RunFact } from './entry.js';
import { foldCompaction } from './fold-cuts.js';
import { foldHook } from './fold-hooks.js';
import { applyHandoff, foldApproval, foldReply, foldResult, openCall } from './fold-iterations.js';
import { appendMessage, deliverInbox, foldNote, foldSteer } from './fold-messages.js';
import { foldClaim, foldEnd, foldPost, foldRun, foldUsage } from './fold-runs.js';
import type { Folded } from './log.js';
import { type MessageIndex, wordsOf } from './message-index.js';
import { damaged, parseEntry } from './parse.js';
import type { Posts } from './posts.js';
import { Prompt, type PromptMark } from './prompt.js';
import { placeholderResult } from './results.js';
import { type Job, type OpenCall, RunState, toolMessage, type UserInput } from './run-state.js';
import type { Entry } from './store.js';
import { UnknownCalls } from './unknown-calls.js';

/** All that is known of a session: the fold over its journal. A live run and a resumed one go through `apply` alike. */
export class SessionState implements Folded<JournalEntry> {
  readonly sessionId: string;
  epoch = '';
  length = 0;
  updatedAt = 0;
  /** When a run last wrote. A post is no sign that one is alive. */
  workedAt = 0;
  /** How often a run has begun, been taken up, paused or ended. */
  transitions = 0;
  run = new RunState();
  readonly prompt = new Prompt();
  readonly unknown = new UnknownCalls();
  posts: Posts | undefined;
  /** The calls that outlived their run, by id. */
  jobs: Map<string, Job> | undefined;
  /** Steering messages that are stored, but wait for the current tools. */
  inbox: UserInput[] | undefined;
  /** The loop that the session belongs to. */
  agent: AgentRecord | undefined;
  /** The agent that it has been handed to, if any. */
  declare active?: AgentRecord | undefined;
  /** The last system prompt that a function or a hook gave. */
  declare system?: string | undefined;
  route: Route | undefined;
  /** The token of the process that is deleting the session. Nothing more may be added to it. */
  declare removal?: string | undefined;
  /** The usage of all runs before the latest. */
  earlierUsage: Usage = NO_USAGE;
  /** How much of each child session's usage has been counted here. */
  childUsage: Map<string, Usage> | undefined;
  /** The last run that a person began, and the session's usage before it. */
  userRun = 0;
  usageBeforeUser: Usage = NO_USAGE;
  /** What people have written that the model has not read. A driver's fresh context begins with these. */
  unread: Message[] | undefined;
  messageIds: MessageIndex | undefined;
  /** The last message that a person began a run with, and their steering since. No compaction cuts these. */
  task: Message[] = [];
  /** What people wrote before that: the messages that are still in the prompt, and the words of those that were cut. */
  declare earlierTasks?: Message[] | undefined;
  declare cutWords?: readonly string[] | undefined;
  /** How things stood before a provisional cut, until the model replies. */
  declare uncut?: (Pick<SessionState, 'earlierTasks' | 'cutWords'> & { readonly prompt: PromptMark }) | undefined;
  /** New files were refused, and the model has accepted none since. */
  declare newFilesRefused?: boolean | undefined;
  /** How long the provider has been waited for, since it last replied or a person last wrote. */
  declare outageMs?: number | undefined;
  /** The last run that replaced the history. */
  declare firstRun?: number | undefined;
  /** Those of `run.calls` that have no result yet, by id. */
  unanswered: Map<string, OpenCall> | undefined;

  constructor(sessionId: string) {
    this.sessionId = sessionId;
  }

  /** The usage of every run, and of their children as far as it has been counted. */
  get usage(): Usage {
    return addUsage(this.earlierUsage, this.run.usage);
  }

  /** The oldest message that waits for `beforeRun`. */
  get unchecked(): UserInput | undefined {
    return this.run.leftOver?.[0] ?? this.run.unchecked ?? this.inbox?.find(({ unchecked }) => unchecked);
  }

  replay(entries: readonly Entry[]): void {
    for (const stored of entries) {
      const position = this.length;
      const entry = parseEntry(stored, this.sessionId, position);
      try {
        if (this.run.number === 0 && entry.type !== 'run' && !isPost(entry))
          throw new Error('a journal begins with a run');
        if (position > 0 && entry.epoch !== this.epoch) throw new Error('it belongs to another journal');
        this.add(entry);
      } catch (error) {
        throw damaged(this.sessionId, position, describeError(error));
      }
    }
  }

  add(entry: JournalEntry): void {
    this.epoch = entry.epoch;
    this.updatedAt = entry.at ?? this.updatedAt;
    if (!isPost(entry)) this.workedAt = entry.at ?? this.workedAt;
    const finished = isPost(entry) ? void foldPost(this, entry) : this.apply(entry, entry.ms);
    if (entry.type === 'run') this.run.finished = [];
    if (finished) this.run.finished?.push(finished);
  }

  /** Folds one fact, written at a working time of `ms`. Returns the iteration that it finishes, if any. */
  apply(fact: RunFact, ms: number): Iteration | undefined {
    if (fact.type === 'run') foldRun(this, fact);
    const { run } = this;
    this.length++;
    run.elapsedMs = ms;

    switch (fact.type) {
      case 'reply':
        return foldReply(this, fact);
      case 'result':
        return foldResult(this, fact);
      case 'intent': {
        const call = openCall(this, fact.callId);
        call.attempts++;
        if (fact.child) call.child = fact.child;
        break;
      }
      case 'wait':
        openCall(this, fact.callId).wait = { expiresAt: fact.expiresAt, onExpiry: fact.onExpiry };
        break;
      case 'approval':
        foldApproval(this, fact);
        break;
      case 'attempt':
        this.prompt.mayHaveBeenSent ||= fact.outcomeUnknown === true;
        if (fact.usage) run.usage = addUsage(run.usage, fact.usage);
        break;
      case 'usage':
        foldUsage(this, fact);
        break;
      case 'steer':
        foldSteer(this, fact);
        break;
      case 'hook':
        foldHook(this, fact);
        break;
      case 'system':
        this.system = fact.text;
        break;
      case 'finding':
        run.answers ??= new Answers();
        run.answers.set(fact.name, fact.step, deepFreeze(fact.value));
        break;
      case 'handoff':
        run.handoff = fact;
        if (!run.calls) applyHandoff(this);
        break;
      case 'deliver':
        deliverInbox(this);
        break;
      case 'note':
        foldNote(this, fact);
        break;
      case 'wrap-up':
        appendMessage(this, userMessage(fact.text));
        run.wrapUp = { stop: { reason: fact.reason, detail: fact.detail }, answered: false };
        break;
      case 'compaction':
        foldCompaction(this, fact);
        break;
      case 'no-summary':
        this.prompt.nextSummaryAt = Math.ceil(this.prompt.replies * 1.25) + 1;
        break;
      case 'claim':
        foldClaim(this, fact);
        break;
      case 'end':
        foldEnd(this, fact);
        break;
    }
    return undefined;
  }

  /** Whether a message with this id has begun or steered a run, or is queued or withdrawn. */
  knows(messageId: string | undefined): boolean {
    return messageId !== undefined && Boolean(this.posts?.messages.has(messageId) || this.messageIds?.has(messageId));
  }

  /** The number of the run that a message began or steered. */
  runOf(messageId: string | undefined): number | undefined {
    return messageId === undefined ? undefined : this.messageIds?.runOf(messageId);
  }

  /** Whether this id belongs to a message with other words. */
  knowsOtherwise(messageId: string, content: readonly MessagePart[]): boolean {
    const queued = this.posts?.messages.get(messageId);
    const words = queued ? wordsOf(queued.content) : this.messageIds?.wordsOf(messageId);
    return words !== undefined && words !== wordsOf(content);
  }

  /** A copy of the history that can be sent as it is, even while calls are open or steering waits. */
  sendableHistory(): Message[] {
    const results = this.run.calls?.map((call) => toolMessage(call.part, call.result ?? placeholderResult(call)));
    const steering = this.inbox?.flatMap(({ content, unchecked }): Message[] =>
      unchecked ? [] : [{ role: 'user', content }],
    );
    return this.prompt.messages.concat(results ?? [], steering ?? []);
  }
}

export function fold(sessionId: string, entries: readonly Entry[]): SessionState {
  const state = new SessionState(sessionId);
  state.replay(entries);
  return state;
}
