import { toJson } from '../../../support/json.js';
import type { UIChunk, UIPart, UITextPart, UIToolPart } from '../history/types.js';

const FINAL: readonly string[] = ['output-available', 'output-error', 'output-denied'];

/**
 * Keeps a copy of the parts that a client has of one message, and gives the chunks that turn them into the true ones.
 * Only the last step and the open calls can differ, so the work does not grow with the message.
 */
export class MessageWriter {
  readonly #shown: UIPart[];
  /** The index of the last step's first part. */
  #stepFrom: number;
  /** The indexes of the calls whose state may still change. */
  readonly #openCalls = new Set<number>();
  readonly #progress = new Map<number, unknown>();
  /** The index of the text that can still be added to. */
  #openText: number | undefined;
  #chunks: UIChunk[] = [];

  constructor(shown: readonly UIPart[]) {
    this.#shown = [...shown];
    this.#stepFrom = shown.findLastIndex(({ type }) => type === 'step-start') + 1;
    for (const [index, part] of shown.entries())
      if (isCall(part) && (index >= this.#stepFrom || !FINAL.includes(part.state) || 'preliminary' in part))
        this.#openCalls.add(index);
  }

  /** `draft` is a step that follows `parts`, and that the journal does not have yet. */
  update(parts: readonly UIPart[], draft: readonly UIPart[], progress?: ReadonlyMap<string, unknown>): UIChunk[] {
    const shown = this.#shown;
    const at = (index: number): UIPart | undefined => parts[index] ?? draft[index - parts.length];
    this.#chunks = [];

    if (
      shown.slice(this.#stepFrom).some((part, n) => !this.#leadsTo(this.#stepFrom + n, part, at(this.#stepFrom + n)))
    ) {
      this.#chunks.push({ type: 'reset-step' });
      shown.length = this.#stepFrom;
      this.#openText = undefined;
    }
    for (const index of this.#openCalls) {
      const [before, part] = [shown[index], at(index)];
      if (isCall(before) && isCall(part) && before.toolCallId === part.toolCallId) this.#call(index, part, before);
      else this.#openCalls.delete(index);
    }
    if (this.#openText !== undefined) this.#text(this.#openText, at(this.#openText) as UITextPart);
    for (let part = at(shown.length); part; part = at(shown.length)) this.#append(part);
    for (const index of progress?.size ? this.#openCalls : []) this.#report(index, progress as Map<string, unknown>);
    return this.#chunks;
  }

  #leadsTo(index: number, before: UIPart, part: UIPart | undefined): boolean {
    if (before.type !== part?.type) return false;
    if (isCall(part)) return (before as UIToolPart).toolCallId === part.toolCallId;
    if (!('text' in part)) return true;
    const { text } = before as UITextPart;
    return index === this.#openText ? part.text.startsWith(text) : part.text === text;
  }

  #append(part: UIPart): void {
    const index = this.#shown.length;
    this.#endText();
    this.#shown.push(part);
    if (isCall(part)) this.#call(index, part, undefined);
    else if ('text' in part) {
      this.#chunks.push({ type: `${part.type}-start`, id: String(index) });
      this.#shown[index] = { ...part, text: '' };
      this.#openText = index;
      this.#text(index, part);
    } else if (part.type === 'step-start') {
      if (index > 0) this.#chunks.push({ type: 'finish-step' });
      this.#chunks.push({ type: 'start-step' });
      this.#stepFrom = index + 1;
    } else this.#chunks.push(part);
  }

  #text(index: number, part: UITextPart): void {
    const delta = part.text.slice((this.#shown[index] as UITextPart).text.length);
    if (delta) this.#chunks.push({ type: `${part.type}-delta`, id: String(index), delta });
    this.#shown[index] = { ...part };
    if (part.state === 'done') this.#endText();
  }

  #endText(): void {
    if (this.#openText === undefined) return;
    const { type } = this.#shown[this.#openText] as UITextPart;
    this.#chunks.push({ type: `${type}-end`, id: String(this.#openText) });
    this.#openText = undefined;
  }

  #call(index: number, part: UIToolPart, before: UIToolPart | undefined): void {
    this.#shown[index] = part;
    if (FINAL.includes(part.state)) this.#openCalls.delete(index);
    else this.#openCalls.add(index);
    if (part === before) return;

    const { toolCallId } = part;
    // The client looks for a call's input only in the last step, and would add a second part for one before it.
    if (index >= this.#stepFrom) this.#chunks.push(...inputChunks(part, before));
    if (part.state === 'approval-requested' || part.state === 'output-denied') {
      const approvalId = part.approval.id;
      const isKnown = before && 'approval' in before && before.approval?.id === approvalId;
      if (!isKnown) this.#chunks.push({ type: 'tool-approval-request', toolCallId, approvalId });
    }
    if (part.state === 'output-denied') this.#chunks.push({ type: 'tool-output-denied', toolCallId });
    else if (part.state === 'output-error')
      this.#chunks.push({ type: 'tool-output-error', toolCallId, errorText: part.errorText });
    else if (part.state === 'output-available')
      this.#chunks.push({ type: 'tool-output-available', toolCallId, output: part.output });
  }

  #report(index: number, progress: ReadonlyMap<string, unknown>): void {
    const { toolCallId } = this.#shown[index] as UIToolPart;
    const value = progress.get(toolCallId);
    if (value === undefined || value === this.#progress.get(index)) return;
    this.#progress.set(index, value);
    try {
      this.#chunks.push({ type: 'tool-output-available', toolCallId, output: toJson(value), preliminary: true });
    } catch {
      // Progress need not be JSON. What is not is meant for the host's own listeners.
    }
  }
}

function isCall(part: UIPart | undefined): part is UIToolPart {
  return part !== undefined && 'toolCallId' in part;
}

/**
 * `tool-input-available` has the client run a tool of its own, so it is sent only for a call that is open. Any other
 * call's input is streamed, which runs nothing.
 */
function inputChunks(part: UIToolPart, before: UIToolPart | undefined): UIChunk[] {
  const { toolCallId, input, state, providerExecuted, callProviderMetadata: providerMetadata } = part;
  const call = {
    toolCallId,
    toolName: part.type.slice('tool-'.length),
    ...(providerExecuted && { providerExecuted }),
    ...(providerMetadata && { providerMetadata }),
  };
  if (state === 'input-available') {
    const isNew = !before || (before.state !== state && !FINAL.includes(before.state));
    return isNew ? [{ type: 'tool-input-available', ...call, input }] : [];
  }
  const inputTextDelta = JSON.stringify(input);
  const isDecidedElsewhere = before?.state === 'approval-requested' && state === 'approval-responded';
  if (before && JSON.stringify(before.input) === inputTextDelta && !isDecidedElsewhere) return [];
  return [
    { type: 'tool-input-start', ...call },
    { type: 'tool-input-delta', toolCallId, inputTextDelta },
  ];
}
