import { describeError } from '../support/errors.js';
import { isObject, type JsonObject, toJson } from '../support/json.js';
import { invalidReply, sizeProblem } from '../support/reply-size.js';
import { isBlank } from '../support/text.js';
import type { MessagePart, Part } from './message.js';
import { FINISHES, type Finish, type ModelReply } from './model.js';
import { tidyText } from './reply-text.js';
import { type ModelUsage, type PriceFunction, readUsage } from './usage.js';

/** A reply that is fit for a history. */
export interface CleanReply {
  readonly content: MessagePart[];
  readonly finish: Finish;
  readonly usage: ModelUsage;
  readonly modelId: string | undefined;
  /** The calls that must not run, each with what the model is to be told. */
  readonly rejected: readonly RejectedCall[];
}

interface RejectedCall {
  readonly callId: string;
  readonly cause: 'cut-off' | 'bad-arguments';
  readonly output: string;
  /** Why the arguments are not JSON. */
  readonly detail?: string | undefined;
}

/** What it takes to give a session's calls their ids. */
export interface CallIds {
  readonly used: { readonly callCount: number; hasCall(id: string): boolean };
  /** Set if the session's id may have been used before. It makes a call's id unlike any of an earlier life. */
  readonly epoch: string | undefined;
}

const CUT_OFF =
  'Not run: your reply was cut off by the token limit, so this call may be incomplete. Send less at once.';

/** Throws a retryable `invalid_reply` unless the reply is whole. A stream that was cut short has no finish reason. */
export function checkReply(reply: ModelReply): ModelReply {
  const problem = replyProblem(reply);
  if (!problem) return reply;
  // A reply that cannot be used has still been paid for.
  const error = invalidReply(problem);
  throw isObject(reply) && reply.usage ? Object.assign(error, { usage: reply.usage, modelId: reply.modelId }) : error;
}

function replyProblem(reply: ModelReply): string | undefined {
  if (!isObject(reply) || !Array.isArray(reply.content)) return 'has no content array';
  if (!FINISHES.includes(reply.finish)) return `has no finish reason (one of ${FINISHES.join(', ')})`;
  const index = reply.content.findIndex((part) => !isPart(part));
  if (index >= 0) return `has a malformed part at content[${index}]`;
  const chars = reply.content.reduce((sum, part) => sum + charsOf(part), 0);
  return sizeProblem(reply.content.length, chars);
}

function charsOf(part: Part): number {
  if (part.type === 'text' || part.type === 'reasoning') return part.text.length;
  return part.type === 'file' ? part.data.length : 0;
}

export function isPart(part: unknown): part is Part {
  if (!isObject(part)) return false;
  if (part.type === 'text' || part.type === 'reasoning') return typeof part.text === 'string';
  if (part.type === 'file') return typeof part.mediaType === 'string' && typeof part.data === 'string';
  return part.type === 'tool-call' ? typeof part.name === 'string' : part.type === 'opaque';
}

/** Whether a message of these parts says anything. Providers refuse one that does not. */
export function hasSubstance(content: readonly Part[]): boolean {
  return content.some((part) => (part.type === 'text' ? !isBlank(part.text) : part.type !== 'reasoning'));
}

/**
 * Copies a checked reply into plain, well-formed JSON. Blank text goes, unless it carries provider data. A call whose
 * id is missing, used or likely to come again gets a new one.
 */
export function cleanReply(reply: ModelReply, { used, epoch }: CallIds, priceOf: PriceFunction): CleanReply {
  const content: MessagePart[] = [];
  const rejected: RejectedCall[] = [];
  const ids = new Set<string>();
  let before: number | undefined;

  for (const part of tidyText(reply.content)) {
    let clean: MessagePart;
    if (part.type === 'tool-call') {
      let id = typeof part.id === 'string' ? part.id.toWellFormed() : '';
      if (epoch && mayComeAgain(id, part.name)) id = '';
      for (let tries = 0; isBlank(id) || ids.has(id) || used.hasCall(id); tries++) {
        before ??= used.callCount;
        const n = before + ids.size + tries;
        id = epoch ? `call_${epoch.slice(0, 8)}_${n}` : `call_lw${n}`;
      }
      ids.add(id);
      const { input = {}, problem } = readInput(part.input);
      if (reply.finish === 'length') rejected.push({ callId: id, cause: 'cut-off', output: CUT_OFF });
      else if (problem) rejected.push({ callId: id, cause: 'bad-arguments', ...problem });
      const name = isBlank(part.name) ? 'unnamed' : part.name.toWellFormed();
      clean = { type: 'tool-call', id, name, input };
    } else if (part.type === 'file') {
      clean = { type: 'file', mediaType: part.mediaType.toWellFormed(), data: part.data.toWellFormed() };
    } else if (part.type === 'opaque') {
      clean = part.toolUse ? { type: 'opaque', toolUse: true } : { type: 'opaque' };
    } else {
      if (part.providerData === undefined && isBlank(part.text)) continue;
      clean = { type: part.type, text: part.text.toWellFormed() };
    }
    content.push(part.providerData === undefined ? clean : { ...clean, providerData: toJson(part.providerData) });
  }

  const modelId = typeof reply.modelId === 'string' ? reply.modelId.toWellFormed() : undefined;
  // A list that was pushed to keeps spare room, and this one stays in the history.
  return {
    content: content.slice(),
    finish: reply.finish,
    usage: readUsage(reply.usage, priceOf, modelId),
    modelId,
    rejected,
  };
}

/**
 * Some providers count their calls from zero, or name them after the tool. Such an id comes again in a session that is
 * deleted and begun anew, where an old approval would fit it. A random id has a long run of letters and digits.
 */
function mayComeAgain(id: string, toolName: string): boolean {
  const rest = id.replace(toolName, '');
  if (/[a-z\d]{12}/i.test(rest) && !rest.includes('00000')) return false;
  return rest !== id || /\d/.test(id);
}

/** A call's arguments as an object, or else what is wrong with them. */
function readInput(raw: unknown): { input?: JsonObject; problem?: Pick<RejectedCall, 'output' | 'detail'> } {
  try {
    const input = toJson(typeof raw === 'string' ? JSON.parse(isBlank(raw) ? '{}' : raw) : raw) ?? {};
    if (isObject(input)) return { input: input as JsonObject };
    // Some servers encode the arguments twice.
    if (typeof input === 'string' && /^\s*\{/.test(input)) return readInput(input);
    return { problem: { output: 'Not run: the arguments must be a JSON object.' } };
  } catch (error) {
    const detail = describeError(error);
    return { problem: { output: `Not run: the arguments are not valid JSON: ${detail}`, detail } };
  }
}
