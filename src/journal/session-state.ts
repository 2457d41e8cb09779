import { isCall, type Message, type ToolCallPart, textOf, userMessage } from '../model/message.js';
import { hasSubstance } from '../model/reply.js';
import { addUsage, isMeasured } from '../model/usage.js';
import type { FinishedCall, Iteration } from '../stop/views.js';
import { describeError } from '../support/errors.js';
import { deepFreeze } from '../support/json.js';
import { isBlank } from '../support/text.js';
import { Doubts } from './doubts.js';
import type { CallResult, Ending, Fact, FactOf } from './entry.js';
import { damaged, parseEntry } from './parse.js';
import { Prompt, type StandIns } from './prompt.js';
import { abandonedResult, type OpenCall, RunState, toolMessage } from './run-state.js';
import type { Entry } from './store.js';

type ClosedCall = { readonly part: ToolCallPart; readonly result: CallResult };

/** All that is known of a session: the fold over its journal. A live run and a resumed one go through `apply` alike. */
export class SessionState {
  readonly sessionId: string;
  epoch = '';
  /** How many entries have been folded. */
  length = 0;
  run = new RunState();
  readonly prompt = new Prompt();
  readonly doubts = new Doubts();
  /** Steering messages that are stored, but wait for the current tools. */
  inbox: string[] = [];
  /** The id of the latest run's message. */
  messageId: string | undefined;
  /** Where in the journal the latest run begins. */
  runStart = 0;
  /** For each message id, where in the journal the run that it began or steered begins. */
  runStarts: Map<string, number> | undefined;
  /** The last message that a person began a run with, and their steering since. No compaction cuts these. */
  #task: Message[] = [];
  /** Those of `run.calls` that have no result yet, by id. */
  #unanswered: Map<string, OpenCall> | undefined;

  constructor(sessionId: string) {
    this.sessionId = sessionId;
  }

  /** Checks and folds entries from a store. Returns the iterations that they finish in the latest run. */
  replay(entries: readonly Entry[]): Iteration[] {
    let iterations: Iteration[] = [];
    for (const stored of entries) {
      const position = this.length;
      const entry = parseEntry(stored, this.sessionId, position);
      if (entry.type === 'run') iterations = [];
      try {
        if (position === 0 && entry.type !== 'run') throw new Error('a journal begins with a run');
        if (position > 0 && entry.epoch !== this.epoch) throw new Error('it belongs to another journal');
        this.epoch = entry.epoch;
        const finished = this.apply(entry, entry.ms);
        if (finished) iterations.push(finished);
      } catch (error) {
        throw damaged(this.sessionId, position, describeError(error));
      }
    }
    return iterations;
  }

  /** Folds one entry, written at a working time of `ms`. Returns the iteration that it finishes, if any. */
  apply(entry: Fact, ms: number): Iteration | undefined {
    if (entry.type === 'run') this.#begin(entry);
    const { run } = this;
    this.length++;
    run.elapsedMs = ms;

    switch (entry.type) {
      case 'reply':
        return this.#reply(entry);
      case 'result':
        return this.#result(entry);
      case 'intent':
        this.#openCall(entry.callId).attempts++;
        break;
      case 'approval':
        this.#openCall(entry.callId).approval = entry.state;
        break;
      case 'usage':
        run.usage = addUsage(run.usage, entry.usage);
        break;
      case 'steer':
        this.inbox.push(entry.text);
        this.#noteId(entry.messageId);
        this.doubts.allowRepeats();
        break;
      case 'deliver':
        this.#deliver();
        break;
      case 'note':
        if (entry.source === 'files') this.#movePins(this.prompt.leaveOutFiles());
        this.#tell(userMessage(entry.text));
        if (entry.source === 'condition') run.nudges = [...(run.nudges ?? []), entry.text];
        else run.corrections = { ...run.corrections, [entry.source]: (run.corrections?.[entry.source] ?? 0) + 1 };
        break;
      case 'wrap-up':
        this.#tell(userMessage(entry.text));
        run.wrapUp = { stop: { reason: entry.reason, detail: entry.detail }, answered: false };
        break;
      case 'compaction':
        this.prompt.compact(entry.keepFrom, entry.text, new Set([...this.#task, run.message]));
        run.overflowed ||= entry.overflow;
        break;
      case 'claim':
        this.#claim();
        break;
      case 'end':
        this.#end(entry.ending);
        break;
    }
    return undefined;
  }

  /** Whether a message with this id has begun or steered a run. */
  knows(messageId: string | undefined): boolean {
    return messageId !== undefined && this.runStarts?.has(messageId) === true;
  }

  /** A copy of the history that can be sent as it is, even while calls are open or steering waits. */
  sendableHistory(): Message[] {
    const waiting = (call: OpenCall): CallResult =>
      call.approval === 'asked'
        ? { status: 'skipped', output: 'Not run: it is waiting for approval.' }
        : abandonedResult(call, 'the run is unfinished');
    const results = this.run.calls?.map((call) => toolMessage(call.part, call.result ?? waiting(call)));
    return this.prompt.messages.concat(results ?? [], this.inbox.map(userMessage));
  }

  #begin({ content, history, messageId, unattended }: FactOf<'run'>): void {
    this.#expectNoOpenCalls();
    this.runStart = this.length;
    this.#noteId(messageId);
    if (!unattended) this.doubts.allowRepeats();
    if (this.run.ending?.status === 'completed') this.doubts.forgetAllowed();
    if (history) this.prompt.replace(history);
    else if (this.run.ending?.reason === 'context_overflow') this.#movePins(this.prompt.shortenUnanswered());
    this.messageId = messageId;
    if (this.length > 0) this.run = new RunState();
    this.run.message = this.prompt.push({ role: 'user', content });
    if (!unattended) this.#task = [this.run.message];
    else if (history) this.#task = [];
  }

  #noteId(messageId: string | undefined): void {
    if (messageId === undefined) return;
    this.runStarts ??= new Map();
    this.runStarts.set(messageId, this.runStart);
  }

  #claim(): void {
    const { run } = this;
    if (!run.ending) run.crashes++;
    if (run.ending?.status === 'failed') Object.assign(run, { crashes: 0, corrections: undefined, overflowed: false });
    run.ending = undefined;
  }

  #reply({ content, finish, usage }: FactOf<'reply'>): Iteration | undefined {
    this.#expectNoOpenCalls();
    const { run, prompt } = this;
    const parts = content.filter(isCall);
    const text = textOf(content);
    const kept = hasSubstance(content);
    const empty = parts.length === 0 && isBlank(text) && !content.some((part) => part.type === 'file');
    if (kept) prompt.push({ role: 'assistant', content });
    if (kept && isMeasured(usage)) prompt.measure(usage.inputTokens + usage.outputTokens);

    run.usage = addUsage(run.usage, usage);
    run.text = text;
    run.crashes = 0;
    run.overflowed = false;
    if (run.wrapUp) run.wrapUp.answered = true;
    if (run.corrections && !empty) run.corrections.empty = 0;
    if (run.corrections && finish !== 'length') run.corrections['cut-off'] = 0;

    const goesOn = finish !== 'refusal' && (parts.length > 0 || (finish === 'continue' && kept));
    run.answer = goesOn ? undefined : { text, finish, empty };
    if (parts.length === 0) return this.#finishIteration([]);
    run.calls = parts.map((part) => ({ part, attempts: 0, approval: undefined, result: undefined }));
    this.#unanswered = new Map();
    for (const call of run.calls) this.#unanswered.set(call.part.id, call);
    return undefined;
  }

  #result(result: FactOf<'result'>): Iteration | undefined {
    const { run } = this;
    this.#openCall(result.callId).result = result;
    deepFreeze(result.output);
    deepFreeze(result.files);
    if (result.status === 'ok' || result.status === 'error') run.crashes = 0;
    this.#unanswered?.delete(result.callId);
    if (this.#unanswered?.size) return undefined;

    // Results arrive as the tools finish, and join the history in call order once all are in.
    const batch = run.calls as ClosedCall[];
    run.calls = this.#unanswered = undefined;
    this.doubts.afterBatch(batch);
    for (const call of batch) this.prompt.pushResult(toolMessage(call.part, call.result));
    return this.#finishIteration(batch.map(finishedCall));
  }

  #finishIteration(calls: readonly FinishedCall[]): Iteration {
    const { run } = this;
    run.last = { text: run.text, calls, afterUser: run.afterUser };
    run.iterations++;
    run.afterUser = false;
    run.nudges = undefined;
    return run.last;
  }

  #end(ending: Ending): void {
    this.run.ending = ending;
    if (ending.status === 'paused') return;
    this.#deliver();
    this.run.answer = undefined;
  }

  #deliver(): void {
    this.#expectNoOpenCalls();
    if (this.inbox.length === 0) return;
    for (const text of this.inbox) this.#task.push(this.#tell(userMessage(text)));
    this.inbox = [];
    this.run.afterUser = true;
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

function finishedCall({ part, result }: ClosedCall): FinishedCall {
  const { status, output, files, polling = false } = result;
  return { callId: part.id, name: part.name, input: part.input, status, output, files, polling };
}
