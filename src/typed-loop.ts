// A class cannot work out one type argument from another, so the class is exported with a constructor that does.
import { ExecutionLoop as Loop } from './execution-loop.js';
import type { PendingCall } from './journal/ending.js';
import type { Handoff } from './loop/handoff.js';
import type { LoopOptions } from './loop/options.js';
import type { StopReason } from './loop/result.js';
import type { JsonObject } from './support/json.js';
import type { CompiledSchema } from './tool/schema.js';
import type { Tool } from './tool/tool.js';

/** It says nothing of a context, or the tools that are written in place would take theirs from it. */
type AnyTools = { readonly [name: string]: { readonly schema: CompiledSchema<unknown> } };
type AnyHandoffs = { readonly [key: string]: Handoff<never> };

type ToolNeed<Given> = Given extends Tool<never, infer Context> ? (context: Context) => void : never;
type HandoffNeed<Given> = Given extends Handoff<infer Context> ? (context: Context) => void : never;

/** All that these tools and agents need of a context. */
type ContextOf<Tools, Handoffs> =
  | ToolNeed<Tools[keyof Tools]>
  | HandoffNeed<Handoffs[keyof Handoffs]>
  | ((context: unknown) => void) extends (context: infer Context) => void
  ? Context
  : never;

interface Named<Name, Input> {
  readonly callId: string;
  readonly name: Name;
  readonly input: Input;
}

type InputOf<Given> = Given extends { readonly schema: { readonly accepts?: infer Input } }
  ? unknown extends Input
    ? JsonObject
    : Input & JsonObject
  : JsonObject;

/** The calls of a loop's own tools, which `name` tells apart. */
type OwnCall<Tools, Handoffs> = string extends keyof Tools
  ? PendingCall
  :
      | { [Name in keyof Tools & string]: Named<Name, InputOf<Tools[Name]>> }[keyof Tools & string]
      | { [Key in keyof Handoffs & string]: Named<`transfer_to_${Key}`, JsonObject> }[keyof Handoffs & string];

type SubagentNames<Tools> = { [Name in keyof Tools]: 'subagent' extends keyof Tools[Name] ? Name : never }[keyof Tools];

/** The calls that a run can report. Those of a subagent, or of an agent that it was handed to, may have any name. */
type AnyCall<Tools, Handoffs> = [keyof Handoffs | SubagentNames<Tools>] extends [never]
  ? OwnCall<Tools, Handoffs>
  : PendingCall;

/** `LoopOptions`, in the form from which the types of the context and the calls are inferred. */
interface InferringOptions<Context, Output, Reason extends string, Tools, Handoffs>
  extends Omit<
    LoopOptions<Context & NoInfer<ContextOf<Tools, Handoffs>>, Output, Reason, NoInfer<OwnCall<Tools, Handoffs>>>,
    'tools' | 'handoffs'
  > {
  readonly tools?: Tools | undefined;
  /** The agents that the model may hand the conversation to. Each gets a tool, `transfer_to_<key>`. */
  readonly handoffs?: Handoffs | undefined;
}

interface LoopConstructor {
  new <
    Context = unknown,
    Output = string,
    // TypeScript infers no argument once one is given, so a loop that is given its context takes any reason.
    Reason extends string = unknown extends Context ? StopReason : string,
    Tools extends AnyTools = { readonly [name: string]: Tool<never, Context> },
    Handoffs extends AnyHandoffs = string extends keyof Tools
      ? { readonly [key: string]: Handoff<Context> }
      : Record<never, never>,
  >(
    options: InferringOptions<Context, Output, Reason, Tools, Handoffs>,
  ): Loop<Context & ContextOf<Tools, Handoffs>, Output, Reason, Extract<AnyCall<Tools, Handoffs>, PendingCall>>;
  readonly prototype: Loop<never, unknown>;
}

/**
 * Thinks, acts and observes until the agent is done or a condition stops it. One loop serves any number of sessions.
 *
 * The constructor throws for an unknown option, `NaN` or a negative number, and names the option. Only `Infinity`
 * means unlimited.
 *
 * The type of the context is inferred from annotations such as `ToolCall<Shop>`, and each tool may name only the part
 * that it needs. To state it, write `new ExecutionLoop<Shop>(…)`. Once you have checked a call's `name`, its `input`
 * has that tool's type, in hooks, `act` events and `result.pending`. With a subagent or a handoff, that holds only in
 * hooks. A loop whose type you state has untyped calls.
 */
export const ExecutionLoop = Loop as unknown as LoopConstructor;

/** A loop whose runs take this context. */
export type ExecutionLoop<
  Context = unknown,
  Output = string,
  Reason extends string = string,
  Call extends PendingCall = PendingCall,
> = Loop<Context, Output, Reason, Call>;
