import type { ContentBlock, ToolCallContent, ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { JsonObject, Part } from '../../index.js';
import { redact } from '../../support/text.js';
import type { CallKind } from './call-kinds.js';

/** What became of a call, as far as the agent has told. */
export type Outcome = { readonly output: string } | { readonly error: string } | { readonly unknown: string };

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

  update(update: ToolCallUpdate): void {
    const given = Object.entries(update).filter(([, value]) => value !== undefined && value !== null);
    this.#fields = {
      ...this.#fields,
      ...Object.fromEntries(given),
      ...(this.isFinished && { status: this.#fields.status }),
    };
  }

  /** The call as the journal has it. For one that asks, that is all which a person needs in order to decide. */
  input(asks: boolean): JsonObject {
    const { title, rawInput, locations, content } = this.#fields;
    const paths = rawInput === undefined && locations?.length ? locations.map(({ path }) => path) : undefined;
    const details = asks && content?.length ? content.map(describeContent).join('\n') : undefined;
    return JSON.parse(JSON.stringify({ title, input: rawInput, paths, details, asks: asks || undefined }));
  }

  get outcome(): Outcome | undefined {
    if (this.isCutShort) return { unknown: "the agent's turn ended first" };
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
