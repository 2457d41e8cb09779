import * as z from 'zod/mini';
import type { RunMessage } from '../journal/entry.js';
import type { Message, Part } from '../model/message.js';
import { type RunInput, readHistory, readInput } from '../sessions/message.js';
import { type Decision, decisionSchema, refuseChild } from '../sessions/posting.js';
import { abortSignal, checkOptions, identifier } from '../support/options.js';
import type { Scope } from '../support/scope.js';

/** `context` is required once a tool or a hook declares a type for it. */
type WithContext<Context> = undefined extends Context
  ? {
      /** Your own data, for tools, hooks and conditions. It is never stored, so pass it to `resume` too. */
      readonly context?: Context | undefined;
    }
  : {
      /** Your own data, for tools, hooks and conditions. It is never stored, so pass it to `resume` too. */
      readonly context: Context;
    };

/** Makes the options argument optional, unless it has to carry a context. */
export type OptionsArgument<Options, Context> = undefined extends Context ? [options?: Options] : [options: Options];

/** Options of `run` and `start`. */
export type RunOptions<Context = unknown> = WithContext<Context> & {
  /** Any non-empty string. Default: a new session with a random id. */
  readonly sessionId?: string | undefined;
  /**
   * The transport's id for this message. A known one starts no new run: it returns that run's result, or continues the
   * run if it crashed or failed before any reply. A recorded result emits no events. Other words under a known id are
   * refused.
   */
  readonly messageId?: string | undefined;
  /**
   * The history before this message, for a host that keeps its own. It replaces the session's: `[]` starts afresh. It
   * is stored whole each time, and `beforeRun` does not check it. One that a provider would refuse is rejected.
   */
  readonly messages?:
    | readonly (Message | { readonly role: 'user' | 'assistant'; readonly content: string | readonly Part[] })[]
    | undefined;
  /** No person wrote this message, so it waits behind a pause, and permits no repeat of a call whose outcome is unknown. */
  readonly unattended?: boolean | undefined;
  /** Ends the run at once, as `user_interrupted`. */
  readonly signal?: AbortSignal | undefined;
};

/** Options of `resume` and `startResume`. */
export type ResumeOptions<Context = unknown> = WithContext<Context> & {
  /** Decisions by call id. One for a call that is not waiting is ignored. */
  readonly approvals?: { readonly [callId: string]: Decision } | undefined;
  /** Means that message's run, and no later one: if the session has moved on, its recorded result is returned. */
  readonly messageId?: string | undefined;
  /** Also continue a run that failed. */
  readonly retryFailed?: boolean | undefined;
  /**
   * Takes the run even if its owner is alive, or it is another agent's. A call in flight becomes `unknown`. The former
   * owner ends as `superseded`.
   */
  readonly takeOver?: boolean | undefined;
  /** Ends the run at once, as `user_interrupted`. */
  readonly signal?: AbortSignal | undefined;
};

/** What a caller asked for. */
export type Task =
  | ({ readonly type: 'run' } & RunMessage)
  | {
      readonly type: 'resume';
      readonly messageId?: string | undefined;
      readonly approvals?: { readonly [callId: string]: Decision } | undefined;
      /** Which runs that are over go on too. */
      readonly retry?: 'failed' | 'any' | undefined;
      readonly takeOver?: boolean | undefined;
    }
  /** Whatever is due, unless the session has had another transition since the caller looked. */
  | { readonly type: 'due'; readonly transitions?: number | undefined };

/** A task, and where and how it is to run. */
export interface Request {
  readonly task: Task;
  readonly sessionId: string;
  /** The caller chose the session's id, so it may already exist. */
  readonly named: boolean;
  readonly context: unknown;
  readonly signal: AbortSignal | Scope | undefined;
  /** Called once the run accepts steering. */
  readonly onOpen?: () => void;
}

const common = { messageId: z.optional(identifier), signal: z.optional(abortSignal), context: z.optional(z.unknown()) };

const runSchema = z.strictObject({
  ...common,
  sessionId: z.optional(identifier),
  messages: z.optional(z.array(z.unknown())),
  unattended: z.optional(z.boolean()),
});

const resumeSchema = z.strictObject({
  ...common,
  approvals: z.optional(z.record(z.string(), decisionSchema)),
  retryFailed: z.optional(z.boolean()),
  takeOver: z.optional(z.boolean()),
});

export function messageTask(input: RunInput, options: RunOptions): Task {
  const content = readInput('run', input);
  checkOptions('run', runSchema, options);
  const { sessionId, messageId, messages, unattended } = options;
  if (sessionId !== undefined) refuseChild('run', sessionId);
  return { type: 'run', content, messageId, history: messages && readHistory('run', 'messages', messages), unattended };
}

export function resumeTask(sessionId: string, options: ResumeOptions): Task {
  refuseChild('resume', checkOptions('resume: sessionId', identifier, sessionId));
  checkOptions('resume', resumeSchema, options);
  const { messageId, approvals, retryFailed, takeOver } = options;
  return { type: 'resume', messageId, approvals, retry: retryFailed ? 'failed' : undefined, takeOver };
}
