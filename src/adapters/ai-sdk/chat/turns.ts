import type { Ending, JournalEntry, MessagePart } from '../../../index.js';
import type { ChatMetadata, UIPart } from '../history/types.js';
import type { EntryOf } from './calls.js';

/** A message, and what the agent did until the next one. A chat shows it as one message of each role. */
export interface Turn {
  readonly id: string;
  content: readonly MessagePart[];
  /** No person wrote the message, so it is not shown. */
  unattended: boolean;
  /** `queued` or `scheduled` until a run takes it up, and `passed` once it may join the model's history. */
  check: 'queued' | 'scheduled' | 'unchecked' | 'passed' | 'refused';
  readonly parts: UIPart[];
  ending?: Ending | undefined;
  /** A later turn has begun, or it will never begin itself. */
  isLeft?: true;
}

export const REPLY_SUFFIX = '-reply';

export function isOver({ isLeft, ending }: Turn): boolean {
  return isLeft === true || (ending !== undefined && ending.status !== 'paused');
}

/** Whether there is an assistant's message to show. A stop or a failure is worth one, though it has no parts. */
export function hasReply({ parts, ending }: Turn): boolean {
  return parts.length > 0 || (ending !== undefined && ending.status !== 'completed');
}

export function metadataOf({ ending, isLeft }: Turn): ChatMetadata {
  return { status: ending?.status ?? (isLeft ? 'continued' : 'running'), reason: ending?.reason ?? null };
}

/**
 * Follows messages from their post into the history. A `beforeRun` entry is about the oldest unchecked message and does
 * not name it, so this keeps the same queues as the journal's own fold.
 */
export class Turns {
  readonly byId = new Map<string, Turn>();
  /** Those that have begun, in order. */
  readonly begun: Turn[] = [];
  readonly #hasBegun = new Set<Turn>();
  #leftOver: Turn[] = [];
  #own: Turn | undefined;
  #inbox: Turn[] = [];
  #failedInHook = false;

  /** The messages that are stored and have not begun. */
  get waiting(): Turn[] {
    return [...this.byId.values()].filter((turn) => !this.#hasBegun.has(turn) && !turn.isLeft);
  }

  add(entry: JournalEntry, position: number): void {
    if (entry.type === 'message' && !this.byId.has(entry.messageId))
      this.#note(entry, position, entry.notBefore === undefined ? 'queued' : 'scheduled');
    else if (entry.type === 'stop') {
      // No run begins for a scheduled message that is stopped.
      const turn = this.byId.get(entry.messageId ?? '');
      if (turn?.check === 'scheduled') turn.isLeft = true;
    } else if (entry.type === 'run') this.#run(entry, position);
    else if (entry.type === 'steer') {
      const content = [{ type: 'text', text: entry.text } as const];
      this.#inbox.push(this.#note({ ...entry, content }, position, entry.unchecked ? 'unchecked' : 'passed'));
    } else if (entry.type === 'hook' && entry.hook === 'beforeRun') this.#decide(entry);
    else if (entry.type === 'deliver') this.#deliver();
    else if (entry.type === 'end') {
      this.#failedInHook = entry.ending.reason === 'hook_error';
      if (entry.ending.status === 'paused') return;
      for (const turn of this.#inbox) this.#steer(turn);
      this.#deliver();
    }
  }

  get #unchecked(): Turn | undefined {
    return this.#leftOver[0] ?? this.#own ?? this.#inbox.find(({ check }) => check === 'unchecked');
  }

  #note(
    message: Pick<EntryOf<'run'>, 'messageId' | 'content' | 'unattended'>,
    position: number,
    check: Turn['check'],
  ): Turn {
    const { messageId: id = `entry-${position}`, content, unattended = false } = message;
    const turn = Object.assign(this.byId.get(id) ?? { id, parts: [] }, { content, unattended, check });
    this.byId.set(id, turn);
    return turn;
  }

  #run(entry: EntryOf<'run'>, position: number): void {
    const all = this.#unchecked ? [...this.#leftOver, ...(this.#own ? [this.#own] : []), ...this.#inbox.splice(0)] : [];
    const left = all.slice(Number(this.#leftOver.length > 0 || this.#failedInHook));
    if (entry.cancelled) this.#inbox.push(...left);
    this.#leftOver = entry.cancelled || entry.history ? [] : left;
    const isUnchecked = entry.unchecked || this.#leftOver.length > 0;
    const turn = this.#note(entry, position, entry.cancelled ? 'refused' : isUnchecked ? 'unchecked' : 'passed');
    this.#own = turn.check === 'unchecked' ? turn : undefined;
    this.#begin(turn);
  }

  #decide({ stop, text }: EntryOf<'hook'>): void {
    const turn = this.#unchecked;
    if (!turn) return;
    turn.check = stop ? 'refused' : 'passed';
    if (text !== undefined)
      turn.content = [{ type: 'text', text }, ...turn.content.filter(({ type }) => type === 'file')];
    if (this.#leftOver.shift()) return;
    if (turn === this.#own) this.#own = undefined;
    else if (stop) {
      // The run stops, and it is this message that gets that answer.
      for (const one of this.#inbox) this.#steer(one);
      this.#inbox = this.#inbox.filter((one) => one !== turn);
    }
  }

  #deliver(): void {
    while (this.#inbox[0] && this.#inbox[0] !== this.#unchecked && !this.#own) this.#steer(this.#inbox.shift() as Turn);
  }

  /** A reminder that joins a run does not cut a person's answer in two. */
  #steer(turn: Turn): void {
    if (turn.unattended) turn.isLeft = true;
    else this.#begin(turn);
  }

  #begin(turn: Turn): void {
    if (this.#hasBegun.has(turn)) return;
    const last = this.begun.at(-1);
    if (last) last.isLeft = true;
    this.#hasBegun.add(turn);
    this.begun.push(turn);
  }
}
