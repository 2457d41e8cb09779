import { randomBytes } from 'node:crypto';
import type { PermissionOption, RequestPermissionResponse } from '@agentclientprotocol/sdk';
import type { JsonObject } from '../../index.js';
import type { AgentCall, Outcome } from './agent-call.js';
import type { CallKind } from './call-kinds.js';

export interface PermissionRequest {
  readonly options: readonly PermissionOption[];
  /** Its kind is granted without a person. */
  readonly isAllowed: boolean;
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
  /** It asks for a kind that is not granted, and offers a way to permit just this call. */
  readonly needsPerson: boolean;
  /** The agent has since asked for permission to go on with the call, which is a later step. */
  isReplaced = false;
  isRefused = false;
  #request: PermissionRequest | undefined;

  constructor(call: AgentCall, request?: PermissionRequest) {
    this.call = call;
    this.kind = call.kind;
    this.#request = request;
    this.needsPerson = request?.isAllowed === false && this.#optionFor('allow_once') !== undefined;
    this.asked = request && call.input(true, this.needsPerson);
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
    if (!this.isReplaced) return this.call.outcome;
    return { unfinished: 'Not over: the agent asks for permission to go on.', goesOn: true };
  }

  /** Returns whether the call is permitted. The agent never gets an answer that holds for later calls too. */
  answer(kind: 'allow_once' | 'reject_once' | 'cancelled'): boolean {
    if (!this.#request) return false;
    if (kind === 'allow_once' && this.#optionFor(kind) === undefined) return this.answer('reject_once');
    const optionId = this.#optionFor(kind);
    this.#request.respond({
      outcome: optionId === undefined ? { outcome: 'cancelled' } : { outcome: 'selected', optionId },
    });
    this.#request = undefined;
    this.isRefused = kind !== 'allow_once';
    return !this.isRefused;
  }

  #optionFor(kind: string): string | undefined {
    return this.#request?.options.find((option) => option.kind === kind)?.optionId;
  }
}
