import type { Message, ModelRequest } from '../index.js';
import { historyProblem } from '../model/history.js';

/** Records requests and checks their histories. Of one that has only grown, it checks and keeps just the new part. */
export class RequestLog {
  readonly requests: ModelRequest[] = [];
  /** The latest history. It is appended to or replaced but never changed, so earlier requests can share it. */
  #history: Message[] = [];
  readonly #callIds = new Set<string>();
  /** The history had no problem, and its messages are frozen, so it still has none. */
  #isSound = false;

  /** Gives the reason why a provider would refuse the request's history, if there is one. */
  add(request: ModelRequest): string | undefined {
    const { messages } = request;
    if (!this.#isSound || !startsWith(messages, this.#history)) {
      this.#history = [];
      this.#callIds.clear();
    }
    const added = messages.slice(this.#history.length);
    const ids = added.filter((message) => message?.role === 'tool').map(({ callId }) => callId);
    // A sound history leaves no call open, so its first message can stand for all of it.
    const isSuspect =
      historyProblem([...this.#history.slice(0, 1), ...added]) || ids.some((id) => this.#callIds.has(id));
    const problem = isSuspect ? historyProblem(messages) : undefined;

    for (const message of added) this.#history.push(message);
    for (const id of ids) this.#callIds.add(id);
    this.#isSound = !problem && added.every(Object.isFrozen);
    this.requests.push(recorded(request, this.#history, messages.length));
    return problem;
  }
}

function startsWith(list: readonly Message[], start: readonly Message[]): boolean {
  for (let index = 0; index < start.length; index++) if (list[index] !== start[index]) return false;
  return true;
}

/** A request whose messages are copied out of the shared history when they are first read. */
function recorded({ messages: _, ...rest }: ModelRequest, history: readonly Message[], length: number): ModelRequest {
  let copy: Message[] | undefined;
  return {
    ...rest,
    get messages() {
      copy ??= history.slice(0, length);
      return copy;
    },
  };
}
