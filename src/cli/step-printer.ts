import { describeError, type JournalEntry, type SessionStatus, type Sessions } from '../index.js';
import { brief, formatTime } from './format.js';
import { lineOf, resultLineOf, type StepLine } from './step-lines.js';
import { type Terminal, visible, visibleLines } from './terminal.js';
import { type Change, type ChildItem, type RunItem, Timeline } from './timeline.js';

export interface StepOutput {
  readonly terminal: Terminal;
  readonly sessions: Sessions;
  /** Texts are printed whole and unmasked. */
  readonly full: boolean;
}

/** The part of a journal to show: the fold begins at `from`, and the entries before `shownFrom` are passed over. */
export interface Extent {
  readonly from: number;
  readonly shownFrom: number;
}

/** Enough to mask a key that begins inside the longest line. */
const KEPT_CHARS = 1500;
const TEXT_CHARS = { least: 40, most: 240 };

/** The `last` entries. The fold begins no later than the latest run, whose figures it needs. */
export function extentOf({ length, runStart }: SessionStatus, last: number): Extent {
  const shownFrom = Math.max(0, length - last);
  return { from: Math.min(runStart, shownFrom), shownFrom };
}

/** Prints a journal in the order of its entries, with its subagents' steps set in among them. */
export class StepPrinter {
  /** The start of the latest reply, unless it calls a tool. */
  lastWords: string | undefined;
  readonly #output: StepOutput;
  readonly #sessionId: string;
  readonly #shownFrom: number;
  readonly #depth: number;
  readonly #timeline: Timeline;
  /** The children that are at work, and those whose call may be made again. */
  readonly #children = new Map<string, { item: ChildItem; printer: StepPrinter; isOpen: boolean }>();
  #reading: AsyncIterator<JournalEntry> | undefined;
  #peeked: JournalEntry | undefined;
  #run: RunItem | undefined;
  /** The line of a run that began before the shown entries. */
  #heading: RunItem | undefined;
  #day: string | undefined;

  constructor(output: StepOutput, sessionId: string, { from, shownFrom }: Extent, depth: number = 0) {
    this.#output = output;
    this.#sessionId = sessionId;
    this.#shownFrom = shownFrom;
    this.#depth = depth;
    this.#timeline = new Timeline({ from, maxChars: output.full ? Infinity : KEPT_CHARS });
  }

  /** Prints the entries up to the journal's `length`, and all that its children have done so far. */
  async printTo(length: number): Promise<void> {
    await this.#printWhile(() => this.#timeline.position < length);
    this.#printHeading();
    await this.#printChildren(() => true);
  }

  async #printWhile(isWanted: (entry: JournalEntry) => boolean): Promise<void> {
    const { terminal, sessions } = this.#output;
    // A read that an earlier call began ends where the journal ended then.
    let isOldRead = this.#reading !== undefined;
    while (!terminal.closed.aborted) {
      this.#reading ??= sessions.entries(this.#sessionId, { from: this.#timeline.position })[Symbol.asyncIterator]();
      this.#peeked ??= (await this.#reading.next()).value;
      const entry = this.#peeked;
      if (!entry) this.#reading = undefined;
      if (!entry && isOldRead) isOldRead = false;
      else if (!entry || !isWanted(entry)) return;
      else {
        this.#peeked = undefined;
        await this.#print(entry);
      }
    }
  }

  async #print(entry: JournalEntry): Promise<void> {
    const { position } = this.#timeline;
    const change = this.#timeline.add(entry);
    const begun = change.added.find((item) => item.kind === 'run');
    this.#run = begun ?? this.#run;
    if (entry.type === 'reply') this.lastWords = change.added.length === 1 ? change.added[0]?.text : undefined;
    // A run whose beginning the fold has missed would get wrong figures.
    const isShown =
      position >= this.#shownFrom && (this.#run !== undefined || this.#shownFrom === 0 || entry.type === 'message');
    if (!isShown) this.#heading = begun ?? this.#heading;
    else {
      this.#printHeading();
      if (this.#children.size > 0) await this.#printChildrenBefore(entry);
      for (const item of change.added) this.#write(lineOf(item, this.#run), position, entry.at);
      for (const item of change.changed) {
        if (item.kind === 'call' && entry.type === 'result') this.#write(resultLineOf(item), position, entry.at);
      }
      await this.#output.terminal.drained();
    }
    this.#trackChildren(entry, change);
  }

  #printHeading(): void {
    const run = this.#heading;
    this.#heading = undefined;
    if (!run) return;
    this.#write(lineOf(run, run), run.position, run.at);
    if (run.position + 1 < this.#shownFrom) this.#write({ indent: 1, label: '…', style: 'dim', text: '', facts: [] });
  }

  /** What the children did before this entry. A result ends its child's run, whatever the two clocks say. */
  #printChildrenBefore({ type, at = Infinity }: JournalEntry): Promise<void> {
    const isEnd = type === 'result' && [...this.#children.values()].filter(({ isOpen }) => isOpen).length === 1;
    return this.#printChildren((entry) => {
      // A child is taken up after its parent, if only within the same millisecond.
      if (entry.type === 'claim' && type === 'claim') return (entry.at ?? 0) < at;
      return (entry.at ?? 0) <= at || (isEnd && entry.type !== 'run' && entry.type !== 'claim');
    });
  }

  async #printChildren(isWanted: (entry: JournalEntry) => boolean): Promise<void> {
    for (const child of this.#children.values()) {
      if (!child.isOpen) continue;
      try {
        await child.printer.#printWhile(isWanted);
        if (!child.printer.#peeked) await child.printer.#printChildren(isWanted);
      } catch (error) {
        child.isOpen = false;
        this.#write({ indent: 3, label: 'unreadable', style: 'red', text: describeError(error), facts: [] });
      }
    }
  }

  #trackChildren(entry: JournalEntry, { added, changed }: Change): void {
    for (const [sessionId, child] of this.#children) {
      const call = changed.find((item) => item.id === child.item.parent);
      // A child that a tool's own code started is over by the next reply.
      if (child.item.messageId === undefined && entry.type === 'reply') this.#children.delete(sessionId);
      else if (call?.kind === 'call' && call.state === 'ok') this.#children.delete(sessionId);
      else if (call?.kind === 'call' && entry.type === 'result') child.isOpen = call.state === 'waiting';
    }
    for (const item of added) {
      if (item.kind !== 'child') continue;
      const printer =
        this.#children.get(item.sessionId)?.printer ??
        new StepPrinter(this.#output, item.sessionId, { from: 0, shownFrom: 0 }, this.#depth + 1);
      this.#children.set(item.sessionId, { item, printer, isOpen: true });
    }
  }

  #write({ indent, label, style, text, facts }: StepLine, position?: number, at?: number): void {
    const { terminal, full } = this.#output;
    const [day = this.#day, time = ''] = at === undefined ? [] : formatTime(at).split(' ');
    if (this.#depth === 0 && day !== this.#day) terminal.print(terminal.paint('dim', `${' '.repeat(7)}${day}`));
    this.#day = day;
    const place = `${String(this.#depth === 0 ? (position ?? '') : '').padStart(6)} ${time.padEnd(8)} `;
    const margin = '    │ '.repeat(this.#depth) + '  '.repeat(indent);
    const figures = facts.some(Boolean) ? visible(` (${facts.filter(Boolean).join(', ')})`) : '';
    const room = terminal.columns - (place + margin + label + figures).length - 3;
    const words = full
      ? visibleLines(text, `${' '.repeat(place.length)}${margin}  ┆ `)
      : brief(text, Math.max(TEXT_CHARS.least, Math.min(room, TEXT_CHARS.most)));
    const head = terminal.paint('dim', place + margin) + terminal.paint(style, visible(label));
    terminal.print(`${head}${terminal.paint('dim', figures)}${words && `: ${words}`}`);
  }
}
