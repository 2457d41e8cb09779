import * as z from 'zod';
import type { FactOf } from '../journal/entry.js';
import { historyProblem, messageSchema, partSchema } from '../model/history.js';
import { type FilePart, type Message, type Part, type TextPart, userMessage } from '../model/message.js';
import { describeError } from '../support/errors.js';
import { toJson } from '../support/json.js';
import { abortSignal, checkOptions, identifier, misuse, text } from '../support/options.js';

/** A run's message: text, or parts for one with files. */
export type RunInput = string | readonly (TextPart | FilePart)[];

/** `context` is required once a tool or a hook declares a type for it. */
type WithContext<Context> = undefined extends Context
  ? { readonly context?: Context | undefined }
  : { readonly context: Context };

/** Makes the options argument optional, unless it has to carry a context. */
export type OptionsArgument<Options, Context> = undefined extends Context ? [options?: Options] : [options: Options];

/** Options of `run` and `start`. */
export type RunOptions<Context = unknown> = WithContext<Context> & {
  /** Any non-empty string. Default: a new session with a random id. */
  readonly sessionId?: string | undefined;
  /** The transport's id for this message. A known one gives that message's run, and starts no new one. */
  readonly messageId?: string | undefined;
  /** The history before this message, for a host that keeps its own. It replaces the session's: `[]` starts afresh. */
  readonly messages?:
    | readonly (Message | { readonly role: 'user' | 'assistant'; readonly content: readonly Part[] })[]
    | undefined;
  /** No person wrote this message, so it is no permission to repeat a call whose outcome is unknown. */
  readonly unattended?: boolean | undefined;
  /** Ends the run at once, as `user_interrupted`. */
  readonly signal?: AbortSignal | undefined;
};

/** A person's decision on one call. The model is shown the reason for a denial. */
export type Decision = boolean | { readonly deny: string };

/** Options of `resume` and `startResume`. */
export type ResumeOptions<Context = unknown> = WithContext<Context> & {
  /** Decisions by call id. One for a call that is not waiting is ignored. */
  readonly approvals?: { readonly [callId: string]: Decision } | undefined;
  /** Means that message's run, and no later one: if the session has moved on, its recorded result is returned. */
  readonly messageId?: string | undefined;
  /** Also continue a run that failed. */
  readonly retryFailed?: boolean | undefined;
  /** Ends the run at once, as `user_interrupted`. */
  readonly signal?: AbortSignal | undefined;
};

/** What a caller asked for. */
export type Task =
  | Omit<FactOf<'run'>, 'at'>
  | {
      readonly type: 'resume';
      readonly messageId: string | undefined;
      readonly approvals: ReadonlyMap<string, Decision>;
      readonly retryFailed: boolean;
    };

/** A task, and where and how it is to run. */
export interface Request {
  readonly task: Task;
  readonly sessionId: string;
  /** The caller chose the session's id, so it may already exist. */
  readonly named: boolean;
  readonly context: unknown;
  readonly signal: AbortSignal | undefined;
  /** Called once the run accepts steering. */
  readonly onOpen?: () => void;
}

/** A history holds a call's input in a part, its content, a message and the list. */
const WRAPPING_LEVELS = 4;

const common = { messageId: identifier.optional(), signal: abortSignal.optional(), context: z.unknown().optional() };

const runSchema = z.strictObject({
  ...common,
  sessionId: identifier.optional(),
  messages: z.array(z.unknown()).optional(),
  unattended: z.boolean().optional(),
});

const inputSchema = z.union(
  [text, z.array(partSchema).min(1)],
  'expected text that is not blank, or a list of text and file parts. A history goes in the `messages` option',
);

const decision = z.union([z.boolean(), z.strictObject({ deny: z.string() })], 'expected true, false or { deny }');

const resumeSchema = z.strictObject({
  ...common,
  approvals: z.record(z.string(), decision).optional(),
  retryFailed: z.boolean().optional(),
});

export function messageTask(input: RunInput, options: RunOptions): Task {
  checkOptions('run: input', inputSchema, input);
  checkOptions('run', runSchema, options);
  const { messageId, messages, unattended } = options;
  const { content } =
    typeof input === 'string'
      ? userMessage(input.toWellFormed())
      : (sendableCopy('input', [{ role: 'user', content: input }])[0] as Message & { role: 'user' });
  return { type: 'run', content, messageId, history: messages && sendableCopy('messages', messages), unattended };
}

export function resumeTask(sessionId: string, options: ResumeOptions): Task {
  checkOptions('resume: sessionId', identifier, sessionId);
  checkOptions('resume', resumeSchema, options);
  const { messageId, approvals = {}, retryFailed = false } = options;
  return { type: 'resume', messageId, approvals: new Map(Object.entries(approvals)), retryFailed };
}

function sendableCopy(key: string, messages: readonly unknown[]): Message[] {
  let problem: string | undefined;
  try {
    const copy = toJson(messages, WRAPPING_LEVELS) as unknown as Message[];
    problem = historyProblem(copy);
    if (!problem) return copy.map((message) => messageSchema.parse(message)); // drops unknown keys, as a load will
  } catch (error) {
    problem = describeError(error);
  }
  throw misuse('run', `${key}: ${problem}`);
}
