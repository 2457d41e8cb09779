import type { JournalEntry } from '../../index.js';
import type { Change, Item, RunItem } from '../timeline.js';
import type { Point, Received, Step, TimelineView } from './protocol.js';
import { findIn, patternOf } from './search.js';
import { type JournalSource, TimelineReader } from './timeline-reader.js';

const PAGE_STEPS = 200;
const STEPS_BEFORE_PLACE = 20;
const MAX_POINTS = 240;
const TAIL_ENTRIES = 300;

interface Search {
  readonly words: string;
  readonly reader: TimelineReader;
  readonly found: Map<string, string>;
  readonly cancel: AbortController;
}

/** The steps of one journal, with only the start of each text. */
export class SessionSteps {
  readonly items: Item[] = [];
  readonly reader: TimelineReader;
  readonly #source: JournalSource;
  readonly #runs: RunItem[] = [];
  readonly #points: Point[] = [];
  /** The end of a long journal, to show until the reader gets there. */
  #tail: Item[] = [];
  #search: Search | undefined;

  constructor(source: JournalSource) {
    this.#source = source;
    this.reader = new TimelineReader(source, {}, (change, entry) => this.#add(change, entry));
    // The reader meets the same failure, and reports it.
    this.#readTail().catch(() => {});
  }

  find(id: string): Item | undefined {
    return [this.items, this.#tail].flatMap((items) => items.findLast((item) => item.id === id) ?? [])[0];
  }

  async view({ search: words, onlyMarked, place }: Received<'timeline'>): Promise<TimelineView> {
    const search = words ? this.#searchFor(words) : undefined;
    await Promise.all([this.reader.advance(), search?.reader.advance()]);
    const wantsLatest = place === undefined || (typeof place === 'number' && place >= this.items.length);
    const isTail = !this.reader.hasFinished && this.#tail.length > 0 && wantsLatest && !search && !onlyMarked;
    const fitting = (isTail ? this.#tail : this.items).filter(
      (item) => (!search || search.found.has(item.id)) && (!onlyMarked || isMarked(item)),
    );
    const wanted = typeof place === 'string' ? fitting.findIndex(({ id }) => id === place) - STEPS_BEFORE_PLACE : place;
    const start = Math.max(0, wanted !== undefined && wanted < fitting.length ? wanted : fitting.length - PAGE_STEPS);
    const page = fitting.slice(start, start + PAGE_STEPS);
    return {
      start,
      size: PAGE_STEPS,
      total: fitting.length,
      isPartial: !this.reader.hasFinished || search?.reader.hasFinished === false,
      failure: this.reader.failure,
      steps: (isTail ? page : this.#withRuns(page)).map(
        (item): Step => ({ ...item, found: search?.found.get(item.id) }),
      ),
      isTail,
      points: thin(this.#points),
      entriesRead: (search?.reader ?? this.reader).timeline.position,
    };
  }

  #add({ added }: Change, entry: JournalEntry): void {
    const { costUsd, unpricedReplies, totalTokens } = this.reader.timeline.usage;
    const usage = { costUsd, unpricedReplies, totalTokens };
    for (const item of added) {
      this.items.push(item);
      if (item.kind === 'run') this.#runs.push(item);
      if (item.kind !== 'iteration') continue;
      // Format 1 has no time on a reply, but has one on its run.
      const at = item.at ?? this.#runs.at(-1)?.at;
      this.#points.push({ id: item.id, at, promptTokens: item.promptTokens, usage });
    }
    if ('usage' in entry) Object.assign(this.#points.at(-1) ?? {}, { usage });
  }

  async #readTail(): Promise<void> {
    const { sessions, sessionId } = this.#source;
    const from = ((await sessions.status(sessionId))?.length ?? 0) - TAIL_ENTRIES;
    if (from <= this.reader.timeline.position) return;
    const tail: Item[] = [];
    await new TimelineReader(this.#source, { from }, ({ added }) => tail.push(...added)).advance();
    this.#tail = tail;
  }

  /** A search reads the journal once more, through a timeline that cuts no text and whose items are not kept. */
  #searchFor(words: string): Search {
    if (this.#search?.words === words) return this.#search;
    this.#search?.cancel.abort();
    const cancel = new AbortController();
    const source = { ...this.#source, signal: AbortSignal.any([this.#source.signal, cancel.signal]) };
    const pattern = patternOf(words);
    const found = new Map<string, string>();
    const reader = new TimelineReader(source, { maxChars: Infinity }, ({ added, changed }) => {
      for (const item of [...added, ...changed.filter(({ kind }) => kind === 'call')]) {
        const match = found.get(item.id) || matchIn(item, pattern);
        if (match !== undefined) found.set(item.id, match);
      }
    });
    this.#search = { words, reader, found, cancel };
    return this.#search;
  }

  #withRuns(page: readonly Item[]): Item[] {
    let next = 0;
    return page.flatMap((item) => {
      const before = next;
      while ((this.#runs[next]?.position ?? Infinity) <= item.position) next++;
      const run = this.#runs[next - 1];
      return run && next > before && run !== item ? [run, item] : [item];
    });
  }
}

/** The words around a match, or none if only the step's title matches, since that is shown in any case. */
function matchIn(item: Item, pattern: RegExp): string | undefined {
  const title = 'label' in item ? item.label : '';
  const texts = item.kind === 'call' ? [item.text, item.output] : [item.text];
  return findIn(pattern, texts) ?? (pattern.test(title) ? '' : undefined);
}

/** Whether a step is out of the ordinary. */
function isMarked(item: Item): boolean {
  if (item.kind === 'call') return item.state !== 'ok';
  return item.kind === 'mark' && item.mark !== 'usage' && !(item.mark === 'end' && item.text === '');
}

/** Joins neighbours, so that a chart has few points and still shows every peak. */
function thin(points: readonly Point[]): Point[] {
  const width = Math.ceil(points.length / MAX_POINTS);
  const thinned: Point[] = [];
  for (let start = 0; start < points.length; start += width) {
    thinned.push(
      points.slice(start, start + width).reduce((joined, point) => {
        const { id, promptTokens } = (point.promptTokens ?? 0) >= (joined.promptTokens ?? 0) ? point : joined;
        return { ...point, id, promptTokens };
      }),
    );
  }
  return thinned;
}
