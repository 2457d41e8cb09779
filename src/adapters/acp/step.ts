import { randomBytes } from 'node:crypto';
import type { PermissionOption, RequestPermissionResponse } from '@agentclientprotocol/sdk';
import type { JsonObject } from '../../index.js';
import type { AgentCall, Outcome } from './agent-call.js';
import type { CallKind } from './call-kinds.js';

export interface PermissionRequest {
  readonly options: readonly PermissionOption[];
  respond(response: RequestPermissionResponse): void;
}

/**
 * One call in the journal. Each request for permission is a step of its own, under an id that no other has, so a
 * decision can reach only the request that it was made on.
 */
export class Step {
  /** The loop would replace an id with a run of zeros, which looks counted. */
  readonly id = `call_${randomBytes(6).toString('hex').replaceAll('0', 'z')}`;
  readonly call: AgentCall;
  readonly kind: CallKind;
  /** What the agent asked to do. Later reports do not change it. */
  readonly asked: JsonObject | undefined;
  /** The agent has since asked for permission to go on with the call, which is a later step. */
  isReplaced = false;
  isRefused = false;
  #request: PermissionRequest | undefined;

  constructor(call: AgentCall, request?: PermissionRequest) {
    this.call = call;
    this.kind = call.kind;
    this.asked = request && call.input(true);
    this.#request = request;
  }

  get input(): JsonObject {
    return this.asked ?? this.call.input(false);
  }

  /** The agent waits for an answer. */
  get isAsking(): boolean {
    return this.#request !== undefined;
  }

  get isOver(): boolean {
    return this.isReplaced || this.call.isOver;
  }

  get outcome(): Outcome | undefined {
    return this.isReplaced ? { output: 'Not over: the agent asks for permission to go on.' } : this.call.outcome;
  }

  /** Returns whether the agent got that answer. It never gets one that holds for later calls too. */
  answer(kind: 'allow_once' | 'reject_once' | 'cancelled'): boolean {
    if (!this.#request) return false;
    const optionId = this.#request.options.find((option) => option.kind === kind)?.optionId;
    this.#request.respond({
      outcome: optionId === undefined ? { outcome: 'cancelled' } : { outcome: 'selected', optionId },
    });
    this.#request = undefined;
    this.isRefused = kind !== 'allow_once' || optionId === undefined;
    return optionId !== undefined;
  }
}
