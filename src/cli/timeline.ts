import { type JournalEntry, type MessagePart, ROUND_KEY_PREFIX, textOf, type Usage } from '../index.js';
import { addUsage } from '../model/usage.js';
import { asText } from '../support/json.js';
import { NO_USAGE } from './cost.js';
import type { CallItem, ChildItem, Item, IterationItem, MarkItem, RunItem } from './timeline-items.js';
import { markingOf } from './timeline-marks.js';

export type * from './timeline-items.js';

type EntryOf<Type> = Extract<JournalEntry, { type: Type }>;

/** What one entry did to a timeline. A changed item is the very object that was added earlier. */
export interface Change {
  readonly added: Item[];
  readonly changed: Item[];
}

export interface TimelineOptions {
  /** The position of the first entry that it will be given. Default 0. */
  readonly from?: number | undefined;
  /** How much of each text an item keeps. Default 300. */
  readonly maxChars?: number | undefined;
}

const ROUND_KEY = new RegExp(`^${ROUND_KEY_PREFIX}.*-(\\d+)$`);

/**
 * Folds a journal, entry by entry, into runs, iterations, calls, children and marks. It keeps only the items that can
 * still change, so a caller that wants them all collects those that are `added`. They come in the journal's order.
 */
export class Timeline {
  /** The position of the next entry. */
  position: number;
  /** The sum over the entries so far. After a whole journal it is the status's, but for what a crash left in a child. */
  usage: Usage = NO_USAGE;
  readonly #maxChars: number;
  readonly #calls = new Map<string, CallItem>();
  readonly #startedMs = new WeakMap<CallItem, number>();
  readonly #children = new Map<string, ChildItem>();
  #runs: number | undefined;
  #run: RunItem | undefined;
  #agent: string | undefined;
  #handedTo: string | undefined;
  #change: Change = { added: [], changed: [] };

  constructor({ from = 0, maxChars = 300 }: TimelineOptions = {}) {
    this.position = from;
    this.#maxChars = maxChars;
    this.#runs = from === 0 ? 0 : undefined;
  }

  add(entry: JournalEntry): Change {
    this.#change = { added: [], changed: [] };
    const usage = 'usage' in entry && entry.usage ? addUsage(NO_USAGE, entry.usage) : undefined;
    const call = 'callId' in entry ? this.#calls.get(entry.callId ?? '') : undefined;
    const mark = this.#mark(entry, call, usage);
    if ((entry.type === 'run' || entry.type === 'claim') && entry.agent) this.#agent = entry.agent.name;

    if (entry.type === 'run') this.#beginRun(entry);
    else if (entry.type === 'reply') this.#addReply(entry, usage ?? NO_USAGE);
    else if (entry.type === 'handoff') this.#handedTo = entry.agent?.name;
    else if (entry.type === 'usage' && entry.child !== undefined) this.#countChild(entry, entry.child);
    else if (call) this.#updateCall(entry, call);

    if (usage) this.usage = addUsage(this.usage, usage);
    if (entry.type !== 'run' && mark?.mark !== 'post' && entry.type !== 'message') this.#updateRun(entry, usage);
    this.position++;
    return this.#change;
  }

  #mark(entry: JournalEntry, call: CallItem | undefined, usage: Usage | undefined): MarkItem | undefined {
    const ending = this.#run?.ending;
    const marking = markingOf(entry, ending);
    if (!marking) return undefined;
    const [mark, label, text = ''] = marking;
    const isBetweenRuns = mark === 'post' && ending && ending.status !== 'paused';
    const about = call && mark === 'post' ? `${call.label}: ${label}` : label;
    const placed = this.#place(entry, isBetweenRuns ? undefined : this.#run, text);
    return this.#push({ kind: 'mark', ...placed, mark, label: about, usage });
  }

  #beginRun(entry: EntryOf<'run'>): void {
    if (this.#runs !== undefined) this.#runs++;
    if (entry.history?.length === 0) this.#handedTo = undefined;
    const round = entry.messageId?.match(ROUND_KEY)?.[1];
    this.#run = this.#push({
      kind: 'run',
      ...this.#place(entry, undefined, textOf(entry.content)),
      number: this.#runs,
      round: round === undefined ? undefined : Number(round),
      unattended: entry.unattended === true,
      agent: this.#handedTo ?? this.#agent,
      files: countFiles(entry.content),
      iterations: 0,
      usage: NO_USAGE,
      durationMs: 0,
      ending: undefined,
    });
  }

  #updateRun(entry: JournalEntry, usage: Usage | undefined): void {
    const run = this.#run;
    if (!run) return;
    run.durationMs = entry.ms;
    if (usage) run.usage = addUsage(run.usage, usage);
    if (entry.type === 'end') run.ending = entry.ending;
    if (entry.type === 'claim') run.ending = undefined;
    this.#change.changed.push(run);
  }

  #addReply(entry: EntryOf<'reply'>, usage: Usage): void {
    const run = this.#run;
    const iteration: IterationItem = this.#push({
      kind: 'iteration',
      ...this.#place(entry, run, textOf(entry.content)),
      number: run ? ++run.iterations : 0,
      modelId: entry.modelId,
      usage,
      promptTokens: entry.usage.inputTokens,
      files: countFiles(entry.content),
      durationMs: Math.max(0, entry.ms - (run?.durationMs ?? entry.ms)),
    });
    const parts = entry.content.filter((part) => part.type === 'tool-call');
    for (const part of parts) {
      const namesakes = parts.filter(({ name }) => name === part.name);
      const call: CallItem = this.#push({
        kind: 'call',
        ...this.#place(entry, iteration, asText(part.input)),
        callId: part.id,
        name: part.name,
        label: namesakes.length > 1 ? `${part.name}[${namesakes.indexOf(part) + 1}]` : part.name,
        state: 'queued',
        attempts: 0,
        inputPosition: undefined,
        resultPosition: undefined,
        output: undefined,
        cause: undefined,
        files: 0,
        durationMs: undefined,
      });
      this.#calls.set(part.id, call);
    }
  }

  #updateCall(entry: JournalEntry, call: CallItem): void {
    if ((entry.type === 'approval' || entry.type === 'hook') && entry.input) {
      call.text = this.#preview(asText(entry.input));
      call.inputPosition = this.position;
    }
    if (entry.type === 'approval') call.state = entry.state === 'asked' ? 'asking' : 'queued';
    else if (entry.type === 'wait') call.state = 'waiting';
    else if (entry.type === 'intent') this.#startCall(entry, call);
    else if (entry.type === 'result') {
      const startedMs = this.#startedMs.get(call);
      call.durationMs = startedMs === undefined ? undefined : entry.ms - startedMs;
      this.#setResult(call, entry.cause === 'under-way' ? 'waiting' : entry.status, entry);
    } else if (entry.type === 'outcome' && (call.state === 'unknown' || call.cause === 'under-way')) {
      const { outcome } = entry;
      if (outcome.error === undefined) this.#setResult(call, 'ok', { ...outcome, cause: 'resolved' });
      else this.#setResult(call, 'error', { output: outcome.error, cause: 'resolved' });
    } else if (entry.type === 'note' && entry.source === 'expired') call.state = 'expired';
    this.#change.changed.push(call);
  }

  #startCall(entry: EntryOf<'intent'>, call: CallItem): void {
    call.state = 'running';
    if (call.attempts++ === 0) this.#startedMs.set(call, entry.ms);
    else {
      const placed = this.#place(entry, this.#run, '');
      const label = `${call.label}: attempt ${call.attempts}`;
      this.#push({ kind: 'mark', ...placed, mark: 'retry', label, usage: undefined });
    }
    if (entry.child) this.#addChild(entry, call, entry.child.sessionId, entry.child.messageId);
  }

  #setResult(
    call: CallItem,
    state: CallItem['state'],
    result: Pick<EntryOf<'result'>, 'output' | 'files' | 'cause'>,
  ): void {
    call.state = state;
    call.resultPosition = this.position;
    call.output = this.#preview(asText(result.output));
    call.cause = result.cause;
    call.files = result.files?.length ?? 0;
    // A result may still be posted for these two.
    if (state !== 'unknown' && state !== 'waiting') this.#calls.delete(call.callId);
  }

  #addChild(entry: JournalEntry, call: CallItem | undefined, sessionId: string, messageId?: string): ChildItem {
    const placed = this.#place(entry, call ?? this.#run, call?.name ?? '');
    const child: ChildItem = this.#push({ kind: 'child', ...placed, sessionId, messageId, usage: NO_USAGE });
    this.#children.set(sessionId, child);
    return child;
  }

  #countChild(entry: EntryOf<'usage'>, sessionId: string): void {
    const known = this.#children.get(sessionId);
    const child = known ?? this.#addChild(entry, undefined, sessionId);
    child.usage = addUsage(child.usage, entry.usage);
    if (known) this.#change.changed.push(child);
  }

  #place(
    { at, ms }: JournalEntry,
    parent: Item | undefined,
    text: string,
  ): Pick<Item, 'id' | 'parent' | 'position' | 'at' | 'ms' | 'text'> {
    const { position } = this;
    return {
      id: `${position}.${this.#change.added.length}`,
      parent: parent?.id,
      position,
      at,
      ms,
      text: this.#preview(text),
    };
  }

  #push<Added extends Item>(item: Added): Added {
    this.#change.added.push(item);
    return item;
  }

  /** `join` copies, where a slice alone would keep the whole text in memory. */
  #preview(text: string): string {
    return text.length <= this.#maxChars ? text : [text.slice(0, this.#maxChars), '…'].join('').toWellFormed();
  }
}

function countFiles(content: readonly MessagePart[]): number {
  return content.filter(({ type }) => type === 'file').length;
}
