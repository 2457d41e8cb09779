import type {
  RequestPermissionRequest,
  RequestPermissionResponse,
  SessionUpdate,
  ToolCallUpdate,
} from '@agentclientprotocol/sdk';
import type { Part } from '../../index.js';
import { AgentCall, describeBlock } from './agent-call.js';
import type { CallKind } from './call-kinds.js';
import type { AgentListener } from './connection.js';
import { Step } from './step.js';

/** opencode reports a call as running just before it asks for permission. One that has not asked by now, will not. */
const ASKS_WITHIN_MS = 500;
const MAX_TEXT_CHARS = 100_000;

/** Turns what an agent reports into the steps, the text and the cost that the journal is to get. */
export class Reports implements AgentListener {
  /** The steps that the loop has not been given, oldest first. */
  readonly unrecorded: Step[] = [];
  /** The turn has been cancelled, or is over. Nothing more is permitted. */
  isCut = false;
  /** The agent has spoken, begun a call or ended its turn since it was last prompted. */
  hasReacted = false;
  readonly #allowed: readonly CallKind[];
  readonly #onChange: () => void;
  readonly #onCost: (costUsd: number) => void;
  /** By the agent's own ids, which it may use again once a call has finished. */
  readonly #calls = new Map<string, AgentCall>();
  readonly #latestSteps = new Map<AgentCall, Step>();
  readonly #requests = new Set<Step>();
  #said: { type: 'text' | 'reasoning'; text: string }[] = [];
  readonly #costs: { readonly costUsd: number; readonly after: Step | undefined }[] = [];
  #lastTotal = 0;

  constructor(allowed: readonly CallKind[], onChange: () => void, onCost: (costUsd: number) => void) {
    this.#allowed = allowed;
    this.#onChange = onChange;
    this.#onCost = onCost;
  }

  get hasCost(): boolean {
    return this.#lastTotal > 0;
  }

  get isAsking(): boolean {
    return [...this.#requests].some((step) => step.isAsking);
  }

  /** Whether the agent may be carrying out a call, or waits for permission to. */
  get isCalling(): boolean {
    return [...this.#calls.values()].some((call) => !call.isOver && !this.#latestSteps.get(call)?.isRefused);
  }

  /** What the agent has said since its last call. */
  takeSaid(): Part[] {
    return this.#said.splice(0);
  }

  onUpdate(update: SessionUpdate): void {
    const kind = update.sessionUpdate;
    if (kind === 'tool_call' || kind === 'tool_call_update') this.#follow(update, kind === 'tool_call');
    else if (kind === 'agent_message_chunk') this.#say('text', describeBlock(update.content));
    else if (kind === 'agent_thought_chunk') this.#say('reasoning', describeBlock(update.content));
    else if (kind === 'plan')
      this.#say('reasoning', update.entries.map(({ status, content }) => `\n[${status}] ${content}`).join(''));
    else if (kind === 'usage_update' && update.cost?.currency.toUpperCase() === 'USD')
      this.#addCost(update.cost.amount);
  }

  onRequest({ toolCall, options }: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    return new Promise((respond) => {
      const call = this.#callOf(toolCall.toolCallId, true);
      call.update({ ...toolCall, status: 'pending' }, false);
      const earlier = this.#latestSteps.get(call);
      if (earlier) earlier.isReplaced = true;
      if (earlier && !earlier.asked && this.unrecorded.includes(earlier))
        this.unrecorded.splice(this.unrecorded.indexOf(earlier), 1);
      const step = new Step(call, { options, respond, isAllowed: this.#allowed.includes(call.kind) });
      this.#requests.add(step);
      this.#add(step);
      if (this.isCut) step.answer('cancelled');
    });
  }

  /** A spent budget ends the recording, so a cost waits for the finished calls before it, unless `all` are wanted now. */
  passCosts(all: boolean = false): void {
    for (const cost of this.#costs.splice(0)) {
      if (!all && cost.after && this.unrecorded.includes(cost.after)) this.#costs.push(cost);
      else this.#onCost(cost.costUsd);
    }
  }

  /** Withdraws every request, and gives up on every call that has not finished. */
  cut(): void {
    this.isCut = true;
    for (const step of this.#requests) step.answer('cancelled');
    this.#requests.clear();
    for (const call of this.#calls.values()) {
      if (!call.isFinished) call.isCutShort = true;
      if (!this.#latestSteps.has(call)) this.#add(new Step(call));
    }
    this.#onChange();
  }

  #follow(update: ToolCallUpdate, isNew: boolean): void {
    const hadStarted = !isNew && this.#calls.get(update.toolCallId)?.hasStarted;
    const call = this.#callOf(update.toolCallId, isNew);
    call.update(update, isNew);
    const add = (): void => {
      if (!this.#latestSteps.has(call)) this.#add(new Step(call));
    };
    if (call.isOver) {
      add();
      this.#onChange();
    } else if (call.hasStarted && !hadStarted) setTimeout(add, ASKS_WITHIN_MS).unref();
  }

  #callOf(id: string, mayBeNew: boolean): AgentCall {
    let call = this.#calls.get(id);
    if (!call || (mayBeNew && (this.isCut ? call.isFinished : call.isOver))) {
      this.hasReacted = true;
      call = new AgentCall(this.takeSaid());
      call.isCutShort = this.isCut;
      this.#calls.set(id, call);
    }
    return call;
  }

  #add(step: Step): void {
    this.#latestSteps.set(step.call, step);
    this.unrecorded.push(step);
    this.#onChange();
  }

  #say(type: 'text' | 'reasoning', text: string): void {
    this.hasReacted = true;
    const part = this.#said.find((said) => said.type === type);
    if (!part) this.#said.push({ type, text: text.slice(-MAX_TEXT_CHARS) });
    else part.text = (part.text + text).slice(-MAX_TEXT_CHARS);
  }

  /** The amount is a running total. One that falls has been counted from zero again. */
  #addCost(total: number): void {
    if (!(total > 0 && total < Infinity)) return;
    const costUsd = total < this.#lastTotal ? total : total - this.#lastTotal;
    this.#lastTotal = total;
    this.#costs.push({ costUsd, after: this.unrecorded.findLast(({ isOver }) => isOver) });
    this.passCosts();
    this.#onChange();
  }
}
