import type { ContentBlock, ToolCallContent, ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { JsonObject, Part } from '../../index.js';
import { maskError } from '../../support/mask-error.js';
import { redact } from '../../support/redact.js';
import { type CallKind, READING } from './call-kinds.js';

/** What became of a call, as far as the agent has told. An `unfinished` one has shown it nothing, and left no doubt. */
export type Outcome =
  | { readonly output: string }
  | { readonly error: string }
  | { readonly unknown: string }
  | { readonly unfinished: string; readonly goesOn?: true };

/** A known outcome, in the form that `sessions.resolve` takes. */
export function asResolution(outcome: Exclude<Outcome, { unknown: string }>): { output: string } | { error: string } {
  if (!('unfinished' in outcome)) return outcome;
  return outcome.goesOn ? { output: outcome.unfinished } : { error: outcome.unfinished };
}

const CUT_SHORT = "the agent's turn ended first";

/** One of the agent's calls, put together from the reports of it. */
export class AgentCall {
  /** What the agent said before it. */
  said: Part[];
  /** The turn ended or was cancelled first. Whatever the agent then reports of it cannot be trusted. */
  isCutShort = false;
  #fields: Partial<ToolCallUpdate> = {};

  constructor(said: Part[]) {
    this.said = said;
  }

  get kind(): CallKind {
    return this.#fields.kind ?? 'other';
  }

  get hasStarted(): boolean {
    return this.#fields.status === 'in_progress';
  }

  get isFinished(): boolean {
    return this.#fields.status === 'completed' || this.#fields.status === 'failed';
  }

  /** Whether it has an outcome. */
  get isOver(): boolean {
    return this.isFinished || this.isCutShort;
  }

  /** A call that is announced anew may be another with the same id, so it does not inherit a kind that is granted. */
  update(update: ToolCallUpdate, isAnnounced: boolean): void {
    if (isAnnounced) this.#fields.kind = undefined;
    const given = Object.entries(update).filter(([, value]) => value !== undefined && value !== null);
    this.#fields = {
      ...this.#fields,
      ...Object.fromEntries(given),
      ...(this.isFinished && { status: this.#fields.status }),
    };
  }

  /** The call as the journal has it. Keys in it are masked, unless a person is to judge it and so must see it all. */
  input(asks: boolean, isForPerson: boolean = false): JsonObject {
    const { title, rawInput, locations, content } = this.#fields;
    const paths = rawInput === undefined && locations?.length ? locations.map(({ path }) => path) : undefined;
    const details = asks && content?.length ? content.map(describeContent).join('\n') : undefined;
    const input = { title, input: rawInput, paths, details, asks: asks || undefined };
    return JSON.parse(JSON.stringify(isForPerson ? input : maskError(input)));
  }

  get outcome(): Outcome | undefined {
    // Reading changes nothing, so it leaves nothing for a person to resolve, and may be done again.
    if (this.isCutShort && READING.includes(this.kind)) return { unfinished: `Not finished: ${CUT_SHORT}.` };
    if (this.isCutShort) return { unknown: CUT_SHORT };
    if (!this.isFinished) return undefined;
    const { status, content, rawOutput = '' } = this.#fields;
    const raw = typeof rawOutput === 'string' ? rawOutput : JSON.stringify(rawOutput);
    const text = redact(content?.map(describeContent).join('\n') || raw);
    return status === 'completed' ? { output: text } : { error: text.trim() || 'The agent gave no reason' };
  }
}

function describeContent(item: ToolCallContent): string {
  if (item.type === 'diff') return `--- ${item.path}\n${item.oldText ?? ''}\n+++ ${item.path}\n${item.newText}`;
  return item.type === 'content' ? describeBlock(item.content) : '';
}

export function describeBlock(block: ContentBlock): string {
  return block.type === 'text' ? block.text : `[${block.type}]`;
}
