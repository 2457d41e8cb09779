import { describeError } from '../support/errors.js';
import { isBlank } from '../support/text.js';
import type { EventDetails } from './events.js';
import type { PhaseWork, Transition } from './phase-work.js';
import type { ReplyFact } from './records.js';
import { storable } from './reply.js';

/** How often one round is sent again before it is parked, so that a round which crashes its host cannot do so forever. */
const MAX_RESENDS = 10;

const NOT_DONE = 'The work is not finished yet. Check it, and go on.';
const NO_MESSAGE = idle('no_message', 'The agent has no message to be sent', { type: 'skipped-no-message' });

export const STOPPED_LATE: Transition = [{ type: 'stopped' }, { type: 'stop-file-detected' }];

/** What follows a reply or, with none, a send that failed for good. */
export async function afterReply(work: PhaseWork, reply: ReplyFact | undefined): Promise<Transition> {
  const ending = reply && endingOf(reply);
  if (ending) return ending;

  const nudges = [...work.state.nudges];
  const token = reply?.stopToken;
  if (token !== undefined) {
    const objection = await verify(work);
    if (objection === undefined)
      return idle('stop_token', `The agent said ${token}`, { type: 'skipped-stop-token', token });
    nudges.push(objection);
  }
  if (work.config.messageFor(work.state.session.agentId) === undefined) return NO_MESSAGE;

  const parking = await checkConditions(work, nudges);
  if (parking) return parking;
  if (await work.isStopped()) return [{ type: 'stopped', nudges }, { type: 'skipped-stop-flag' }];
  return countdown(work, work.state.interrupted && isUnderWay(work) ? 0 : work.config.delayMs, nudges);
}

/** What follows the end of a countdown. */
export async function whenDue(work: PhaseWork): Promise<Transition> {
  const { state, config } = work;
  if (await work.isStopped()) return STOPPED_LATE;
  const nudges = [...state.nudges];
  const parking = await checkConditions(work, nudges);
  if (parking) return parking;
  if (isUnderWay(work)) return [{ type: 'resend' }];

  try {
    const source = config.messageFor(work.state.session.agentId);
    const message = await work.ask('The message function', (view) =>
      typeof source === 'function' ? source({ ...view, round: state.rounds + 1 }) : source,
    );
    if (typeof (message ?? '') !== 'string') throw new TypeError('The message function must give text or undefined');
    if (!message || isBlank(message)) return NO_MESSAGE;
    return [{ type: 'round', message: [message, ...new Set(nudges)].join('\n\n').toWellFormed() }];
  } catch (error) {
    return sendFailed(error, 1);
  }
}

/**
 * Asks again the condition or the `verify` that ended the rounds, since the world may have changed, as when work has been
 * added. No count is reset, so a limit that was reached still holds, unless it has been raised. A turn that was `halted`
 * stays so, unless the caller knows that only the trigger's conditions can still object: `isLeftToTrigger`.
 */
export async function whenAskedAgain(work: PhaseWork, isLeftToTrigger: boolean): Promise<Transition | undefined> {
  const { phase, config, state } = work;
  const nudges: string[] = [];
  if (phase.name === 'idle' && phase.reason === 'stop_token') {
    const objection = await verify(work);
    if (objection === undefined) return undefined;
    nudges.push(objection);
  } else {
    if (phase.name !== 'parked') return undefined;
    const isByCondition = state.last?.outcome !== 'halted' && config.stopWhen.some(({ name }) => name === phase.reason);
    if (!isByCondition && !isLeftToTrigger) return undefined;
  }
  const parking = await checkConditions(work, nudges);
  if (!parking) return countdown(work, 0, nudges);
  const [fact] = parking;
  const { reason, detail } = state.status;
  return fact.type === 'parked' && fact.reason === reason && fact.detail === detail ? undefined : parking;
}

/** What becomes of a round whose reply is lost. */
export function whenLost(work: PhaseWork): Transition {
  const resends = work.state.open?.resends ?? 0;
  if (work.config.unanswered === 'resend' && resends < MAX_RESENDS) return countdown(work, 0);
  return park('unanswered', 'A message may have been sent, and no reply to it was reported');
}

export function countdown({ state }: PhaseWork, waitMs: number, nudges: readonly string[] = state.nudges): Transition {
  const now = Date.now();
  const dueAt = Math.max(now + waitMs, state.notBefore);
  return [
    { type: 'countdown', dueAt, nudges },
    { type: 'countdown-started', delayMs: dueAt - now, dueAt },
  ];
}

export function park(reason: string, why: string, ...before: EventDetails[]): Transition {
  const parked = { type: 'parked', reason, detail: storable(why) } as const;
  return [parked, ...before, parked];
}

export function sendFailed(error: unknown, attempt: number, resumeAt?: number): Transition {
  return [
    { type: 'send-failed', detail: storable(describeError(error)), resumeAt },
    { type: 'send-error', error, attempt, willRetry: false },
  ];
}

function idle(reason: string, detail: string, event: EventDetails): Transition {
  return [{ type: 'idle', reason, detail }, event];
}

/** Whether the next thing to send belongs to a turn that has already been counted. */
function isUnderWay({ state, config }: PhaseWork): boolean {
  return state.interrupted ? config.resumeTurn !== undefined : state.open !== undefined;
}

function endingOf({ outcome, text, reason = outcome, detail = '', resumeAt }: ReplyFact): Transition | undefined {
  if (outcome === 'aborted') return idle('aborted', 'The turn was aborted', { type: 'skipped-aborted' });
  if (outcome === 'halted') return park(reason, detail);
  if (outcome === 'paused' && resumeAt === undefined) {
    const held = { type: 'held', reason, detail } as const;
    return [held, held];
  }
  if (outcome !== 'ok' || text !== '') return undefined;
  return idle('no_assistant_text', 'The reply had no text', { type: 'skipped-no-assistant-text' });
}

/** The host's objection to a stop token. A check that fails confirms nothing. */
async function verify(work: PhaseWork): Promise<string | undefined> {
  try {
    const verdict = await work.ask('verify', (view) => work.config.verify?.(view));
    if (typeof verdict === 'string' && !isBlank(verdict)) return verdict.toWellFormed();
    return verdict === false ? NOT_DONE : undefined;
  } catch (error) {
    return `The check of your work failed: ${storable(describeError(error))}`;
  }
}

/** Returns the transition that parks the session, if a condition says so. Otherwise adds to `nudges`. */
async function checkConditions(work: PhaseWork, nudges: string[]): Promise<Transition | undefined> {
  const { monitor } = work.state;
  // The last round that a limit permits may still be finished, so its own number does not count against it.
  const uncounted = Number(isUnderWay(work) && work.state.open !== undefined);
  try {
    const findings = await work.ask('A stop condition', (view) =>
      monitor.check({ ...view, rounds: Math.max(0, view.rounds - uncounted) }),
    );
    nudges.push(...findings.nudges);
    const [stop] = findings.stops;
    return stop && park(stop.reason, stop.detail);
  } catch (error) {
    return park('condition_timeout', describeError(error));
  }
}
