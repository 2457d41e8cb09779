import { startTimer } from '../../support/timer.js';

interface RpcMessage {
  readonly id?: unknown;
  readonly method?: string;
  readonly params?: { readonly requestId?: unknown };
}

/** The part of the SDK's `Transport` that messages pass through. */
interface Transport {
  onmessage?: (message: RpcMessage, ...rest: unknown[]) => void;
  send(message: RpcMessage, ...rest: unknown[]): Promise<void>;
}

/** What a server has asked of its client, such as an elicitation, and has had no answer to. */
interface Questions {
  readonly open: Set<unknown>;
  readonly listeners: Set<() => void>;
}

export interface IdleWatch {
  /** Aborts when the time is up, or the call's own signal does. */
  readonly signal: AbortSignal;
  readonly restart: () => void;
  readonly stop: () => void;
}

/**
 * Times a server's silence during a call. The clock stops while the server waits for the client, and then starts afresh.
 * A question does not say which call it belongs to, so it stops the clocks of all calls on its connection.
 */
export function watchIdleTime(transport: object, limitMs: number, signal: AbortSignal): IdleWatch {
  const { open, listeners } = questionsOn(transport as Transport);
  const controller = new AbortController();
  const expire = (): void => controller.abort(new Error(`It was silent for ${limitMs} ms`));
  // `AbortSignal.any` would do this too, but its weak references nearly double the cost of a step.
  const follow = (): void => controller.abort(signal.reason);
  if (signal.aborted) follow();
  signal.addEventListener('abort', follow);
  let cancel: (() => void) | undefined;
  const restart = (): void => {
    cancel?.();
    if (open.size === 0 && listeners.has(restart)) cancel = startTimer(limitMs, expire);
  };
  const stop = (): void => {
    signal.removeEventListener('abort', follow);
    listeners.delete(restart);
    cancel?.();
  };
  listeners.add(restart);
  restart();
  return { signal: controller.signal, restart, stop };
}

const watched = new WeakMap<Transport, Questions>();

/** The SDK has no event for a server's request, so this reads the messages as they pass, and changes none. */
function questionsOn(transport: Transport): Questions {
  const known = watched.get(transport);
  if (known) return known;
  const questions: Questions = { open: new Set(), listeners: new Set() };
  watched.set(transport, questions);
  const changed = (): void => {
    for (const listener of questions.listeners) listener();
  };

  const { onmessage, send } = transport;
  transport.onmessage = (message, ...rest) => {
    const { id, method, params } = message;
    if (method === 'notifications/cancelled' && questions.open.delete(params?.requestId)) changed();
    // A ping shows that the server is alive, and not that the call is.
    if (id !== undefined && method !== undefined && method !== 'ping') {
      questions.open.add(id);
      changed();
    }
    onmessage?.call(transport, message, ...rest);
  };
  transport.send = (message, ...rest) => {
    if (message.method === undefined && questions.open.delete(message.id)) changed();
    return send.call(transport, message, ...rest);
  };
  return questions;
}
