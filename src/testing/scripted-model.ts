import * as z from 'zod/mini';
import {
  type BilledUsage,
  describeError,
  type Finish,
  type Model,
  type ModelCall,
  type ModelReply,
  type ModelRequest,
  type Part,
} from '../index.js';
import { callback, checkOptions } from '../support/options.js';
import { printable } from '../support/text.js';
import { RequestLog } from './request-log.js';

/** A call in a script. */
export interface ScriptedCall {
  /** The tool's name. */
  readonly call: string;
  readonly input?: unknown;
  readonly id?: string | undefined;
}

/** A reply in a script, in short. Give `call` for one call, or `calls` for several. */
export interface ScriptedReply extends Partial<ScriptedCall> {
  readonly calls?: readonly ScriptedCall[] | undefined;
  readonly text?: string | undefined;
  /** The text, as pieces that are streamed. */
  readonly stream?: readonly string[] | undefined;
  /** The wait before each streamed piece, or before a reply that is not streamed. */
  readonly delayMs?: number | undefined;
  /** Thrown after the stream. */
  readonly error?: unknown;
  /** After the stream, hangs until the call is aborted. */
  readonly stall?: boolean | undefined;
  /** Default: `tool-calls` if there are any, else `stop`. */
  readonly finish?: Finish | undefined;
  readonly usage?: BilledUsage | undefined;
  readonly modelId?: string | undefined;
}

/** What a scripted model does for one request: say a text, throw an error, reply, or work the step out. */
export type ScriptStep =
  | string
  | Error
  | ScriptedReply
  | ModelReply
  | ((request: ModelRequest, call: ModelCall) => ScriptStep | Promise<ScriptStep>);

/** A model that follows a script. */
export interface ScriptedModel extends Model {
  /** Every request so far, as it was sent. */
  readonly requests: readonly ModelRequest[];
  /** Throws if a step is unused, a request was refused, or an assertion in a step failed. */
  assertDone(): void;
}

/** A timer that is set for longer fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

const callShape = { call: z.string(), input: z.optional(z.unknown()), id: z.optional(z.string()) };

const replySchema = z
  .partial(
    z.strictObject({
      ...callShape,
      calls: z.array(z.strictObject(callShape)),
      text: z.string(),
      stream: z.array(z.string()),
      delayMs: z.number().check(z.minimum(0), z.maximum(MAX_TIMER_MS)),
      error: z.unknown(),
      stall: z.boolean(),
      finish: z.string(),
      usage: z.looseObject({}),
      modelId: z.string(),
    }),
  )
  .check(
    z.refine(({ call, input, id }) => call !== undefined || (input ?? id) === undefined, 'input and id need a `call`'),
  );

const scriptSchema = z.union([z.array(z.unknown()), callback], 'expected a list of steps, or a function');

/**
 * A model that takes one step of its script for each request. A function in place of the list answers every request.
 * Like a provider, it refuses a history that is not sendable.
 */
export function scriptedModel(script: readonly ScriptStep[] | Extract<ScriptStep, CallableFunction>): ScriptedModel {
  checkOptions('scriptedModel', scriptSchema, script);
  const steps = typeof script === 'function' ? [] : [...script];
  for (const [index, step] of steps.entries()) checkStep(`scriptedModel: step ${index + 1}`, step);
  const log = new RequestLog();
  const { requests } = log;
  const refusals: Error[] = [];
  let used = 0;

  const refuse = (why: string): never => {
    // The status makes it permanent, as a provider's refusal is, so that no retry hides it.
    const error = Object.assign(new Error(`scriptedModel: request ${requests.length} ${why}`), { status: 400 });
    refusals.push(error);
    throw error;
  };

  /** A mistake in a step must fail the test, and not pass for an error of the model's that the loop retries. */
  const workOut = async (step: ScriptStep, request: ModelRequest, call: ModelCall): Promise<ModelReply> => {
    if (typeof step !== 'function') return play(step, call);
    let next: ScriptStep;
    try {
      next = await step(request, call);
    } catch (error) {
      if (!isFailedAssertion(error)) throw error;
      return refuse(`failed an assertion: ${describeError(error)}`);
    }
    try {
      checkStep('got a bad step', next);
    } catch (error) {
      refuse(describeError(error));
    }
    return workOut(next, request, call);
  };

  const model: Model = async (request, call) => {
    const problem = log.add(request);
    if (problem) refuse(`has a history that cannot be sent: ${problem}`);
    if (typeof script === 'function') return workOut(script, request, call);
    if (used === steps.length) {
      const last = printable(JSON.stringify(request.messages.at(-1) ?? null));
      refuse(`is unexpected, since the script has only ${steps.length} steps. Its last message: ${last}`);
    }
    return workOut(steps[used++] as ScriptStep, request, call);
  };

  const assertDone = (): void => {
    if (refusals[0]) throw refusals[0];
    if (used < steps.length) throw new Error(`scriptedModel: only ${used} of ${steps.length} steps were used`);
  };
  return Object.assign(model, { requests, assertDone });
}

function checkStep(owner: string, step: unknown): void {
  const isWhole = step instanceof Error || 'content' in Object(step);
  if (typeof step !== 'string' && typeof step !== 'function' && !isWhole) checkOptions(owner, replySchema, step);
}

/** Node's `assert`, Chai and Vitest name theirs alike, and Jest's has a field of its own. */
function isFailedAssertion(error: unknown): boolean {
  return Object(error).name === 'AssertionError' || 'matcherResult' in Object(error);
}

async function play(step: Exclude<ScriptStep, CallableFunction>, call: ModelCall): Promise<ModelReply> {
  if (step instanceof Error) throw step;
  if (typeof step === 'string') return play({ text: step }, call);
  if ('content' in step) return step;

  const { stream, delayMs = 0, usage, modelId } = step;
  if (!stream && delayMs > 0) await wait(delayMs, call.signal);
  for (const text of stream ?? []) {
    if (delayMs > 0) await wait(delayMs, call.signal);
    call.onDelta({ type: 'text', text });
  }
  if (step.error !== undefined) throw step.error;
  if (step.stall) await wait(Infinity, call.signal);

  const text = step.text ?? stream?.join('');
  const calls = [...(step.call === undefined ? [] : [step as ScriptedCall]), ...(step.calls ?? [])];
  const content: Part[] = calls.map(({ call: name, input = {}, id }) => ({ type: 'tool-call', id, name, input }));
  if (text !== undefined) content.unshift({ type: 'text', text });
  return { content, finish: step.finish ?? (calls.length > 0 ? 'tool-calls' : 'stop'), usage, modelId };
}

function wait(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const finish = (): void => {
      clearTimeout(timer);
      signal.removeEventListener('abort', finish);
      if (signal.aborted) reject(signal.reason);
      else resolve();
    };
    const timer = ms === Infinity ? undefined : setTimeout(finish, ms);
    signal.addEventListener('abort', finish);
  });
}
