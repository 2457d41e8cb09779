import {
  type Classification,
  type Decision,
  type JournalEntry,
  type LoopEvent,
  type LoopOptions,
  type ModelReply,
  type ModelUsage,
  type Part,
  RetryLaterError,
  RetryPolicy,
  type RunView,
  type StopCondition,
  type Tool,
  type ToolCall,
  withFiles,
} from '../index.js';
import { LOOP_SAYS, refusalIn, says, summaryIn, textAfter, thrownMessage } from './loop-texts.js';
import { checkTimeMs, type EntryOf, ofType } from './recording.js';

/** The error of a model or a tool that is asked for more than the journal holds. */
export const NOT_RECORDED = 'The journal holds no answer to this';

/** A recorded failure, with the reading that the loop gave it. */
class Failure extends Error {
  readonly reading: Classification;

  constructor(message: string, reading: Classification = { kind: 'permanent' }) {
    super(message);
    this.reading = reading;
  }
}

/** A journal holds only a call's last attempt. */
const AS_RECORDED = new RetryPolicy({
  maxRetries: 0,
  classify: (error) => (error instanceof Failure ? error.reading : { kind: 'permanent' }),
});

/** What a mark brings with it: the steering that is due before the next, and the usage that its tools report. */
interface Mark {
  readonly index: number;
  readonly steering: string[];
  readonly usage: ModelUsage[];
}

/**
 * Plays the outside world's part in one stretch of a journal, from a `run` or a `claim` to the next: the model, the
 * tools, the user and the clock. It keeps its place by marks, the entries that the loop announces with an event.
 */
export class Player {
  readonly approvals: Record<string, Decision> = Object.create(null);
  elapsedMs = 0;
  readonly #entries: readonly JournalEntry[];
  readonly #results = new Map<string, number>();
  readonly #answers: Iterator<JournalEntry, undefined>;
  readonly #summaries: ModelReply[] = [];
  readonly #marks: Mark[] = [];
  #mark = -1;

  constructor(entries: readonly JournalEntry[]) {
    this.#entries = entries;
    this.#answers = entries.filter(isAnswer).values();
    const waiting: string[] = [];
    for (const [index, entry] of entries.entries()) {
      const mark = this.#marks.at(-1) as Mark;
      if (entry.type === 'steer') waiting.push(entry.text);
      if (entry.type === 'deliver' || (entry.type === 'end' && entry.ending.status === 'stopped')) {
        mark.steering.push(...waiting.splice(0));
      }
      if (entry.type === 'usage' && entries[index + 1]?.type !== 'compaction') mark.usage.push(entry.usage);
      if (entry.type === 'compaction') this.#summaries.push(summaryOf(entry, entries[index - 1]));
      if (entry.type === 'approval' && entry.state === 'granted') this.approvals[entry.callId] = true;
      if (entry.type === 'result') {
        this.#results.set(entry.callId, index);
        const deny = textAfter(entry, LOOP_SAYS.denied);
        if (deny !== undefined) this.approvals[entry.callId] = { deny: deny.trim() };
      }
      if (index === 0 || ['reply', 'note', 'wrap-up', 'compaction'].includes(entry.type)) {
        this.#marks.push({ index, steering: [], usage: [] });
      }
    }
  }

  /** Moves the clock on with the run, and gives the steering messages that are now due. */
  follow(event: LoopEvent): readonly string[] {
    const isMark = ['start', 'think', 'nudge', 'compact'].includes(event.type);
    const mark = isMark ? this.#marks[++this.#mark] : undefined;
    const index = event.type === 'observe' ? this.#results.get(event.callId) : mark?.index;
    const isSkipped = event.type === 'observe' && event.status === 'skipped';
    if (index !== undefined && !isSkipped) this.elapsedMs = Math.max(this.elapsedMs, checkTimeMs(this.#entries, index));
    return mark?.steering ?? [];
  }

  reply(): ModelReply {
    const entry = this.#answers.next().value;
    if (entry?.type === 'reply') return { ...entry, content: entry.content.map((part) => this.#asSent(part)) };
    if (entry?.type === 'compaction') throw new Failure('The prompt is too long', { kind: 'context-overflow' });
    if (entry?.type === 'note') throw new Failure(refusalIn(entry.text));
    throw this.#failure();
  }

  summary(): ModelReply {
    const summary = this.#summaries.shift();
    if (!summary) throw this.#failure();
    return summary;
  }

  async execute(name: string, { callId, reportUsage }: ToolCall): Promise<unknown> {
    for (const usage of this.#marks[this.#mark]?.usage.splice(0) ?? []) await reportUsage(usage);
    const result = this.#resultOf(callId);
    if (!result) throw new Failure(NOT_RECORDED);
    if (result.status === 'ok') return result.files ? withFiles(result.output, result.files) : result.output;
    const outcomeUnknown = result.status === 'unknown' || result.inDoubt === true;
    throw new Failure(thrownMessage(result, name), { kind: 'permanent', outcomeUnknown });
  }

  #resultOf(callId: string | undefined): EntryOf<'result'> | undefined {
    return this.#entries[this.#results.get(callId ?? '') ?? -1] as EntryOf<'result'> | undefined;
  }

  /** Arguments that could not be read are stored as `{}`, so they are made unreadable again, in the same way. */
  #asSent(part: Part): Part {
    if (part.type !== 'tool-call') return part;
    const result = this.#resultOf(part.id);
    if (!says(result, 'badArguments')) return part;
    const problem = textAfter(result, LOOP_SAYS.notJson);
    const toJSON = (): never => {
      throw new Error(problem);
    };
    return { ...part, input: problem === undefined ? [] : { toJSON } };
  }

  /** What the model threw, if that is how this stretch ended. */
  #failure(): Error {
    const ending = ofType(this.#entries, 'end')[0]?.ending;
    if (ending?.reason === 'rate_limited') return new RetryLaterError(0, 'A recorded rate limit');
    if (ending?.status !== 'failed') return new Failure(NOT_RECORDED);
    if (ending.reason === 'quota') return new Failure(ending.message, { kind: 'quota' });
    if (ending.reason === 'context_overflow') return new Failure(ending.message, { kind: 'context-overflow' });
    // The loop left no files out for this error, as it might if it were read as permanent.
    return new Failure(ending.reason === 'model_error' ? ending.message : NOT_RECORDED, { kind: 'transient' });
  }
}

/** Whether an entry tells what came of a request to the model. */
function isAnswer(entry: JournalEntry): boolean {
  if (entry.type === 'compaction') return entry.overflow;
  return entry.type === 'note' ? entry.source === 'files' : entry.type === 'reply' || entry.type === 'end';
}

/** The reply behind a compaction. */
function summaryOf({ text }: EntryOf<'compaction'>, before: JournalEntry | undefined): ModelReply {
  const usage = before?.type === 'usage' ? before.usage : undefined;
  return { content: [{ type: 'text', text: summaryIn(text) }], finish: 'stop', usage };
}

type AnyOptions = LoopOptions<unknown, unknown>;

/** The agent's options, with everything that reaches the outside world answered by the current player. */
export function playedOptions(agent: Omit<AnyOptions, 'model'>, player: () => Player): AnyOptions {
  const { tools = {}, stopWhen = [], compaction } = agent;
  const played = ([name, tool]: [string, Tool]): [string, Tool] => [
    name,
    { ...tool, retry: AS_RECORDED, timeoutMs: undefined, execute: (_, call) => player().execute(name, call) },
  ];
  const summary = { model: async () => player().summary() };
  return {
    ...agent,
    model: async () => player().reply(),
    tools: Object.fromEntries(Object.entries(tools).map(played)),
    stopWhen: stopWhen.flatMap((one) => one.members ?? [one]).map((one) => onRecordedClock(one, player)),
    retry: { model: AS_RECORDED },
    toolErrorHint: undefined, // a recorded error already ends with it
    compaction: compaction !== false && compaction?.summary ? { ...compaction, summary } : compaction,
  };
}

function onRecordedClock(condition: StopCondition, player: () => Player): StopCondition {
  const retimed = (view: RunView): RunView => ({
    ...view,
    elapsedMs: player().elapsedMs,
    signal: view.signal,
    get messages() {
      return view.messages;
    },
  });
  return {
    name: condition.name,
    watch() {
      const watcher = condition.watch();
      return { step: (step) => watcher.step?.(step), check: (view) => watcher.check(retimed(view)) };
    },
  };
}
