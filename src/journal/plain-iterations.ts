import { isCall, type Message } from '../model/message.js';
import { NO_USAGE, type Usage } from '../model/usage.js';
import type { RunFact } from './entry.js';
import type { SessionState } from './session-state.js';

const NOTHING_SPENT = { inputTokens: 0, outputTokens: 0, costUsd: 0 };

/** Whether the history says all that a fact does, but for its usage. */
export function isPlain(fact: RunFact): boolean {
  if (fact.type === 'reply') return fact.finish === 'tool-calls' && fact.content.some(isCall);
  if (fact.type === 'intent') return !fact.child;
  return (
    fact.type === 'result' &&
    fact.status === 'ok' &&
    !(fact.cause ?? fact.polling ?? fact.final ?? fact.unknown ?? fact.whole)
  );
}

/**
 * A run's first iterations, while all their facts are plain. A run that is stored only if it pauses holds this in place
 * of those facts, which would be a quarter of its memory. Their usage is kept as a sum.
 */
export class PlainIterations {
  readonly #messages: readonly Message[];
  readonly #start: number;
  #end: number;
  #usage: Usage = NO_USAGE;

  /** They begin at the end of the history as it is now. */
  constructor({ prompt: { messages } }: SessionState) {
    this.#messages = messages;
    this.#start = this.#end = messages.length;
  }

  /** Takes in the iteration that has just finished. */
  extend({ run }: SessionState): void {
    this.#end = this.#messages.length;
    this.#usage = run.usage;
  }

  facts(): RunFact[] {
    const facts = this.#messages.slice(this.#start, this.#end).flatMap((message): RunFact[] => {
      if (message.role !== 'tool')
        return [{ type: 'reply', content: message.content, finish: 'tool-calls', usage: NOTHING_SPENT }];
      const { callId, status, output, files } = message;
      return [
        { type: 'intent', callId },
        { type: 'result', callId, status, output, files },
      ];
    });
    return [...facts, { type: 'usage', usage: this.#usage }];
  }
}
