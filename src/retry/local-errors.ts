import { type Evidence, field } from './evidence.js';
import { says } from './wording.js';

/** What frameworks throw to steer the code above them, by name or class. */
const CONTROL_SIGNALS = new Set([
  ...['GraphBubbleUp', 'GraphInterrupt', 'NodeInterrupt', 'ParentCommand'], // LangGraph
  ...['CancelledFailure', 'ContinueAsNew'], // Temporal
  ...['NonRetriableError', 'TerminalError', 'FatalError', 'WorkflowSuspension'], // Inngest, Restate, Vercel Workflow
  ...['UnrecoverableError', 'DelayedError', 'WaitingChildrenError'], // BullMQ
]);

const BUG_CLASS = /^(Type|Reference|Range|Syntax|Assertion)Error$/;
/** Node's codes for a wrong argument. Any other code says that something outside the program went wrong. */
const BUG_CODE = /^ERR_(INVALID_(ARG_\w+|URL)|OUT_OF_RANGE|ASSERTION)$/;

/** Whether a framework threw this to pause, redirect or end the work. It must pass through, and is no failure. */
export function isControlSignal({ codes, records }: Evidence): boolean {
  if (codes.some((code) => CONTROL_SIGNALS.has(code))) return true;
  return [...records].some((record) => {
    const digest = field(record, 'digest');
    const isNextJs = typeof digest === 'string' && digest.startsWith('NEXT_');
    return isNextJs || field(record, 'is_bubble_up') === true || field(record, 'nonRetryable') === true;
  });
}

/** Whether this is a mistake in the code that threw it, such as a call to `undefined`, bare or in a plain wrapper. */
export function isProgrammingError({ codes, messages, statuses }: Evidence): boolean {
  if (statuses.length > 0 || !codes.some((code) => BUG_CLASS.test(code))) return false;
  if (!codes.every((code) => code === 'Error' || BUG_CLASS.test(code) || BUG_CODE.test(code))) return false;
  // A response that was cut short fails to parse.
  if (codes.includes('SyntaxError')) return !messages.some((text) => text.includes('JSON'));
  // `fetch` reports a failure of the network as a TypeError.
  return !codes.includes('TypeError') || says(messages, 'bug') || !says(messages, 'network');
}
