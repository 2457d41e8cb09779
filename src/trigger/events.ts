import type { AgentSession } from '../journal/keys.js';
import type { EventTypes } from '../support/emitter.js';

export type EventDetails =
  /** The next message is due at `dueAt`, in milliseconds since 1970. */
  | { readonly type: 'countdown-started'; readonly delayMs: number; readonly dueAt: number }
  /** A user wrote, or the agent began another turn. */
  | { readonly type: 'countdown-cancelled' }
  /** `send` resolved, or the reply came first. */
  | {
      readonly type: 'message-sent';
      readonly round: number;
      readonly message: string;
      readonly idempotencyKey: string;
      readonly resent: boolean;
    }
  /** The stop flag was set when the reply ended. */
  | { readonly type: 'skipped-stop-flag' }
  /** The stop flag was set during the countdown, or between two attempts to send. */
  | { readonly type: 'stop-file-detected' }
  /** An attempt to send failed. Unless `willRetry`, that counts as a failed round. */
  | { readonly type: 'send-error'; readonly error: unknown; readonly attempt: number; readonly willRetry: boolean }
  | { readonly type: 'skipped-no-assistant-text' }
  | { readonly type: 'skipped-stop-token'; readonly token: string }
  /** `send` threw a `NoGatewayConfigError`. */
  | { readonly type: 'skipped-no-gateway-config'; readonly detail: string }
  /** The agent has no message of its own, and there is no default. */
  | { readonly type: 'skipped-no-message' }
  | { readonly type: 'skipped-aborted' }
  /** A reply came to a session that only a user can set going again. */
  | { readonly type: 'skipped-awaiting-user'; readonly reason: string }
  /** A turn is paused, and nothing is sent until it ends. */
  | { readonly type: 'held'; readonly reason: string; readonly detail: string }
  /** Nothing is sent until a user writes or resumes the session. */
  | { readonly type: 'parked'; readonly reason: string; readonly detail: string }
  | { readonly type: 'resumed' }
  /** The store, the scheduler, the stop flag or the `fingerprint` function failed. It tries again in 5 s. */
  | { readonly type: 'trigger-error'; readonly error: unknown };

/** Everything that a trigger emits. Of several replicas, the one that recorded a change emits its event. */
export type TriggerEvent = AgentSession & EventDetails;

export const TRIGGER_EVENTS: EventTypes<TriggerEvent> = {
  'countdown-started': true,
  'countdown-cancelled': true,
  'message-sent': true,
  'skipped-stop-flag': true,
  'stop-file-detected': true,
  'send-error': true,
  'skipped-no-assistant-text': true,
  'skipped-stop-token': true,
  'skipped-no-gateway-config': true,
  'skipped-no-message': true,
  'skipped-aborted': true,
  'skipped-awaiting-user': true,
  held: true,
  parked: true,
  resumed: true,
  'trigger-error': true,
};
