import { answerOf, isCall, type Message, type MessagePart, textOf, userMessage } from '../model/message.js';
import { hasSubstance } from '../model/reply.js';
import { addUsage, isMeasured, NO_USAGE, type Usage } from '../model/usage.js';
import { Answers } from '../stop/answers.js';
import type { FinishedCall, Iteration } from '../stop/views.js';
import { digest } from '../support/digest.js';
import { describeError } from '../support/errors.js';
import { asText, deepFreeze } from '../support/json.js';
import { isBlank } from '../support/text.js';
import {
  type AgentRecord,
  type FactOf,
  type HookRecord,
  isOver,
  isPost,
  type JournalEntry,
  type Ownership,
  type Post,
  type Route,
  type RunFact,
} from './entry.js';
import type { Folded } from './log.js';
import { damaged, parseEntry } from './parse.js';
import { Posts } from './posts.js';
import { Prompt, type StandIns } from './prompt.js';
import { placeholderResult } from './results.js';
import {
  type ClosedCall,
  checkedInput,
  inputDigest,
  inputOf,
  type Job,
  type OpenCall,
  RunState,
  toolMessage,
  type UserInput,
} from './run-state.js';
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
  /** The usage of all runs before the latest. */
  earlierUsage: Usage = NO_USAGE;
  /** How much of each child session's usage has been counted here. */
  childUsage: Map<string, Usage> | undefined;
  /** The last run that a person began, and the session's usage before it. */
  userRun = 0;
  usageBeforeUser: Usage = NO_USAGE;
  /** The model has not replied since a person began a run. */
  awaitsReply = false;
  /** For each message id, the run that it began or steered, and a digest of its words. */
  messageIds: Map<string, { readonly run: number; readonly words: string }> | undefined;
  /** The last message that a person began a run with, and their steering since. No compaction cuts these. */
  #task: Message[] = [];
  /** Those of `run.calls` that have no result yet, by id. */
  #unanswered: Map<string, OpenCall> | undefined;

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
    const finished = isPost(entry) ? void this.#post(entry) : this.apply(entry, entry.ms);
    if (entry.type === 'run') this.run.finished = [];
    if (finished) this.run.finished?.push(finished);
  }

  /** Folds one fact, written at a working time of `ms`. Returns the iteration that it finishes, if any. */
  apply(fact: RunFact, ms: number): Iteration | undefined {
    if (fact.type === 'run') this.#begin(fact);
    const { run } = this;
    this.length++;
    run.elapsedMs = ms;

    switch (fact.type) {
      case 'reply':
        return this.#reply(fact);
      case 'result':
        return this.#result(fact);
      case 'intent': {
        const call = this.#openCall(fact.callId);
        call.attempts++;
        if (fact.child) call.child = fact.child;
        break;
      }
      case 'wait':
        this.#openCall(fact.callId).wait = { expiresAt: fact.expiresAt, onExpiry: fact.onExpiry };
        break;
      case 'approval':
        this.#approval(fact);
        break;
      case 'attempt':
        this.prompt.mayHaveBeenSent ||= fact.outcomeUnknown === true;
        if (fact.usage) run.usage = addUsage(run.usage, fact.usage);
        break;
      case 'usage':
        this.#spend(fact);
        break;
      case 'steer':
        this.#steer(fact);
        break;
      case 'hook':
        this.#hook(fact);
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
        if (!run.calls) this.#handOff();
        break;
      case 'deliver':
        this.#deliver();
        break;
      case 'note':
        this.#note(fact);
        break;
      case 'wrap-up':
        this.#tell(userMessage(fact.text));
        run.wrapUp = { stop: { reason: fact.reason, detail: fact.detail }, answered: false };
        break;
      case 'compaction':
        this.prompt.compact(fact.keepFrom, fact.text, new Set([...this.#task, run.message]));
        this.unknown.afterCut(this.prompt.messages, false);
        run.overflowed ||= fact.overflow;
        break;
      case 'claim':
        this.#claim(fact);
        break;
      case 'end':
        this.#end(fact);
        break;
    }
    return undefined;
  }

  /** Whether a message with this id has begun or steered a run, or is queued or withdrawn. */
  knows(messageId: string | undefined): boolean {
    return messageId !== undefined && Boolean(this.messageIds?.has(messageId) || this.posts?.knows(messageId));
  }

  /** Whether this id belongs to a message with other words. */
  knowsOtherwise(messageId: string, content: readonly MessagePart[]): boolean {
    const queued = this.posts?.messages.get(messageId);
    const words = queued ? wordsOf(queued.content) : this.messageIds?.get(messageId)?.words;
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

  #post(post: Post): void {
    this.length++;
    this.posts ??= new Posts();
    const { posts, run } = this;
    if (post.type === 'message') {
      const isLate = post.follows !== undefined && post.follows !== run.number;
      if (!isLate && !this.knows(post.messageId)) posts.messages.set(post.messageId, post);
      this.#setRoute(post.route);
    } else if (post.type === 'decision') {
      if (this.#unanswered?.has(post.callId)) posts.decisions.set(post.callId, post);
    } else if (post.type === 'outcome') {
      posts.outcomes.set(post.callId, post);
    } else if (post.messageId !== undefined) {
      posts.stop(post.messageId);
    } else {
      run.stopped ||= post.run === run.number;
      for (const job of this.jobs?.values() ?? []) job.quiet = true;
    }
  }

  #begin(fact: FactOf<'run'>): void {
    const { content, history, messageId, unattended } = fact;
    const before = this.run;
    this.#expectNoOpenCalls();
    const leftOver = this.unchecked && this.#takeLeftOver();
    if (before.number > 0) {
      this.earlierUsage = this.usage;
      this.run = new RunState();
    }
    const { run } = this;
    run.number = before.number + 1;
    run.messageId = messageId;
    run.budget = fact.budget;
    run.stopped = messageId !== undefined && this.posts?.stoppedMessages.delete(messageId) === true;
    this.#own(fact);
    this.#setRoute(fact.route);
    this.#noteId(messageId, content);
    this.posts?.withdrawRounds();

    if (!unattended && !fact.unchecked && !fact.cancelled) this.unknown.allowRepeats();
    if (before.ending?.status === 'completed') this.unknown.dropKeys();
    if (history) {
      this.prompt.replace(history);
      this.unknown.afterCut(history, unattended === true);
    } else if (before.ending?.reason === 'context_overflow') this.#movePins(this.prompt.shortenUnanswered());

    if (history) this.#task = [];
    if (history?.length === 0 && this.active) this.active = undefined;
    if (!unattended) {
      this.userRun = run.number;
      this.usageBeforeUser = this.earlierUsage;
    }
    if (fact.cancelled) return;
    if (leftOver?.length && !history) run.leftOver = leftOver;
    if (fact.unchecked || run.leftOver) run.unchecked = fact;
    else this.#admit(fact);
  }

  /** The unchecked messages, but for one that `beforeRun` has failed on, which could fail every later run too. */
  #takeLeftOver(): UserInput[] {
    const { leftOver = [], unchecked = [], ending } = this.run;
    const waiting = [leftOver, unchecked, this.inbox ?? []].flat();
    this.inbox = undefined;
    return waiting.slice(Number(leftOver.length > 0 || ending?.reason === 'hook_error'));
  }

  #admit({ content, unattended }: UserInput): void {
    this.run.message = this.prompt.push({ role: 'user', content });
    if (unattended) return;
    this.#task = [this.run.message];
    this.awaitsReply = true;
  }

  #steer({ text, messageId, unattended, unchecked }: FactOf<'steer'>): void {
    const { content } = userMessage(text);
    this.inbox ??= [];
    this.inbox.push({ content, unattended, unchecked });
    this.#noteId(messageId, content);
    if (!unattended && !unchecked) this.unknown.allowRepeats();
  }

  #hook(fact: FactOf<'hook'>): void {
    const { run } = this;
    const { hook, stop, input, ask } = fact;
    if (!run.leftOver?.length) run.halt ??= stop;
    if (hook === 'beforeRun') this.#checkMessage(fact);
    else if (hook === 'verify') this.#withdrawAnswer();
    else if (hook === 'beforeModel' && !stop) run.setup = { ...fact, partial: fact.partial === true };
    else if (hook === 'beforeCall' && !stop) {
      const call = this.#openCall(fact.callId ?? '');
      call.checked = { input: deepFreeze(input), ask };
      if (input && call.approval) call.approval = { ...call.approval, input: undefined };
    }
  }

  #checkMessage({ stop, text }: HookRecord): void {
    const { run, unchecked: held } = this;
    if (!held) throw new Error('no message waits for it');
    const files = held.content.filter(({ type }) => type === 'file');
    const content = text === undefined ? held.content : [...userMessage(text).content, ...files];
    const passed: UserInput[] = stop ? [] : [{ content, unattended: held.unattended }];
    if (!stop && !held.unattended) this.unknown.allowRepeats();
    if (run.leftOver?.shift()) for (const message of passed) this.#admit(message);
    else if (held === run.unchecked) {
      run.unchecked = undefined;
      for (const message of passed) this.#admit(message);
    } else {
      const inbox = this.inbox?.flatMap((message) => (message === held ? passed : message));
      this.inbox = inbox?.length ? inbox : undefined;
    }
  }

  /** An answer that a guardrail has stopped leaves the history, before any prompt has held it. */
  #withdrawAnswer(): void {
    if (this.run.answer?.fromTool) this.prompt.withholdResults(this.run.text);
    else if (this.prompt.messages.at(-1)?.role === 'assistant') this.prompt.dropLastReply();
    this.run.text = '';
  }

  #handOff(): void {
    const { run } = this;
    this.active = run.handoff?.agent;
    run.handoff = undefined;
    run.handedOffAfter = run.iterations + Number(run.calls !== undefined);
  }

  #claim(fact: FactOf<'claim'>): void {
    const { run } = this;
    if (!run.ending) run.crashes++;
    this.prompt.mayHaveBeenSent ||= !run.ending && !run.calls;
    if (isOver(run.ending))
      Object.assign(run, { crashes: 0, corrections: undefined, overflowed: false, stopped: false, halt: undefined });
    run.ending = undefined;
    this.#own(fact);
  }

  #own({ owner, agent }: Ownership): void {
    this.transitions++;
    this.run.owner = owner;
    this.agent = agent ?? this.agent;
  }

  #setRoute(route: Route | undefined): void {
    if (route) this.route = { ...this.route, ...route };
  }

  #noteId(messageId: string | undefined, content: readonly MessagePart[]): void {
    if (messageId === undefined) return;
    this.messageIds ??= new Map();
    this.messageIds.set(messageId, { run: this.run.number, words: wordsOf(content) });
    this.posts?.take(messageId);
  }

  #reply({ content, finish, usage }: FactOf<'reply'>): Iteration | undefined {
    this.#expectNoOpenCalls();
    const { run, prompt } = this;
    const parts = content.filter(isCall);
    const text = answerOf(content);
    const kept = hasSubstance(content);
    const empty = parts.length === 0 && isBlank(text) && !content.some((part) => part.type === 'file');
    if (kept) prompt.push({ role: 'assistant', content });
    if (kept && isMeasured(usage)) prompt.measure(usage.inputTokens + usage.outputTokens);

    run.usage = addUsage(run.usage, usage);
    run.text = text;
    prompt.mayHaveBeenSent = this.awaitsReply = false;
    if (run.setup ?? run.offered) {
      run.offered = run.setup?.toolChoice === 'none' ? [] : run.setup?.tools;
      run.setup = undefined;
    }
    run.crashes = 0;
    run.overflowed = false;
    if (run.wrapUp) run.wrapUp.answered = true;
    if (run.corrections && !empty) run.corrections.empty = 0;
    if (run.corrections && finish !== 'length') run.corrections['cut-off'] = 0;
    if (run.corrections && content.some(isCall)) run.corrections['failed-call'] = 0;

    const goesOn = finish !== 'refusal' && (parts.length > 0 || (finish === 'continue' && kept));
    run.answer = goesOn ? undefined : { text, finish, empty };
    if (parts.length === 0) return this.#finishIteration([]);
    run.calls = parts.map((part) => ({ part, attempts: 0, result: undefined }));
    this.#unanswered = new Map();
    for (const call of run.calls) this.#unanswered.set(call.part.id, call);
    return undefined;
  }

  #approval({ callId, state, input, digest, schema, expiresAt }: FactOf<'approval'>): void {
    const call = this.#openCall(callId);
    const asks = call.approval?.asks ?? 0;
    this.posts?.decisions.delete(callId);
    if (state === 'asked') call.approval = { state, asks: asks + 1, input, digest, schema, expiresAt };
    else if (!input) call.approval = { ...call.approval, state, asks };
    else {
      const edited = call.approval?.digest === inputDigest(inputOf(call)) ? 'plain' : 'transformed';
      call.approval = { state, asks, schema: call.approval?.schema, edited };
      call.checked = undefined;
      call.part = this.prompt.editCall(call.part, input);
    }
  }

  #result(result: FactOf<'result'>): Iteration | undefined {
    const { run } = this;
    const { callId, cause } = result;
    const call = this.#openCall(callId);
    call.result = result;
    deepFreeze(result.output);
    deepFreeze(result.files);
    if (result.status === 'ok' || result.status === 'error') run.crashes = 0;
    this.posts?.decisions.delete(callId);
    if (cause === 'resolved') this.posts?.outcomes.delete(callId);
    if (cause === 'under-way')
      this.jobs = (this.jobs ?? new Map()).set(callId, { ...call, result: undefined, madeBy: { active: this.active } });
    else if (call.child && result.status === 'ok') this.childUsage?.delete(call.child.sessionId);
    this.#unanswered?.delete(callId);
    if (this.#unanswered?.size) return undefined;

    // Results arrive as the tools finish, and join the history in call order once all are in.
    const batch = run.calls as ClosedCall[];
    const final = batch.find((closed) => closed.result.final)?.result;
    if (final && !run.handoff) {
      run.text = asText(final.output);
      run.answer = { text: run.text, finish: 'stop', empty: false, fromTool: true };
    }
    if (run.handoff) this.#handOff();
    run.calls = this.#unanswered = undefined;
    this.unknown.afterBatch(batch);
    for (const closed of batch) this.prompt.pushResult(toolMessage(closed.part, closed.result));
    return this.#finishIteration(batch.map(finishedCall));
  }

  #spend({ usage, child }: FactOf<'usage'>): void {
    this.run.usage = addUsage(this.run.usage, usage);
    if (child === undefined) return;
    this.run.crashes = 0; // its child has made progress
    this.childUsage ??= new Map();
    this.childUsage.set(child, addUsage(this.childUsage.get(child) ?? NO_USAGE, usage));
  }

  #note({ source, text, callId = '', unknown }: FactOf<'note'>): void {
    const { run } = this;
    if (source === 'unknown') {
      this.prompt.insertAtCut(userMessage(text));
      this.unknown.addFromOtherSession(unknown);
      this.unknown.markTold();
      return;
    }
    if (source === 'files') this.#movePins(this.prompt.leaveOutFiles());
    this.#tell(userMessage(text));
    if (source === 'condition') run.nudges = [...(run.nudges ?? []), text];
    else if (source === 'expired') this.jobs?.delete(callId);
    else if (source === 'outcome') {
      this.jobs?.delete(callId);
      this.posts?.outcomes.delete(callId);
      this.unknown.resolve(callId);
    } else run.corrections = { ...run.corrections, [source]: (run.corrections?.[source] ?? 0) + 1 };
    this.unknown.addFromOtherSession(unknown);
  }

  #finishIteration(calls: readonly FinishedCall[]): Iteration {
    const { run } = this;
    run.last = { text: run.text, calls, afterUser: run.afterUser };
    run.iterations++;
    run.afterUser = false;
    run.nudges = undefined;
    return run.last;
  }

  #end({ ending, interrupted }: FactOf<'end'>): void {
    this.transitions++;
    this.run.ending = ending;
    if (ending.status === 'paused') return;
    this.prompt.mayHaveBeenSent ||= interrupted === true;
    this.#deliver();
    this.run.answer = undefined;
  }

  #deliver(): void {
    this.#expectNoOpenCalls();
    // What follows a message that waits for `beforeRun` waits too.
    while (this.inbox?.[0] && this.inbox[0] !== this.unchecked && !this.run.unchecked) {
      const { content, unattended } = this.inbox.shift() as UserInput;
      const message = this.#tell({ role: 'user', content });
      if (this.run.setup) this.run.setup = undefined;
      if (unattended) continue;
      this.#task.push(message);
      this.run.afterUser = true;
    }
    if (this.inbox?.length === 0) this.inbox = undefined;
  }

  #movePins(standIns: StandIns): void {
    this.#task = this.#task.map((message) => standIns.get(message) ?? message);
    this.run.message = standIns.get(this.run.message) ?? this.run.message;
  }

  #tell(message: Message): Message {
    this.#expectNoOpenCalls();
    this.run.answer = undefined;
    return this.prompt.push(message);
  }

  #openCall(callId: string): OpenCall {
    const call = this.#unanswered?.get(callId);
    if (!call) throw new Error(`the call "${callId}" is not open`);
    return call;
  }

  #expectNoOpenCalls(): void {
    if (this.run.calls) throw new Error('the calls before it have no results');
  }
}

export function fold(sessionId: string, entries: readonly Entry[]): SessionState {
  const state = new SessionState(sessionId);
  state.replay(entries);
  return state;
}

/** A journal up to the end of the run with this number. */
export function entriesThrough(entries: readonly Entry[], run: number): readonly Entry[] {
  let runs = 0;
  const next = entries.findIndex(({ type }) => type === 'run' && ++runs > run);
  return next === -1 ? entries : entries.slice(0, next);
}

function wordsOf(content: readonly MessagePart[]): string {
  return digest(content.map((part) => (part.type === 'file' ? part.data : textOf([part]))).join(''));
}

function finishedCall(call: ClosedCall): FinishedCall {
  const { part, result } = call;
  const { status, output, files, polling = false } = result;
  return { callId: part.id, name: part.name, input: checkedInput(call), status, output, files, polling };
}
