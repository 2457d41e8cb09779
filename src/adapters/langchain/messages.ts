import type { GuardReply, GuardStep, Stop, Usage } from '../../index.js';
import { stopText, textIn } from '../../stop/guard-adapter.js';

/** What is read of LangChain's `BaseMessage` and its subclasses. */
export interface Message {
  readonly type: string;
  readonly id?: string | undefined;
  readonly content: unknown;
  readonly response_metadata?: object | undefined;
}

/** What a run had used by the end of a reply. */
interface Counts {
  readonly iterations: number;
  readonly usage: Usage;
}

interface Reply extends Message {
  readonly tool_calls?: readonly { readonly id?: string; readonly name: string; readonly args: unknown }[];
  readonly usage_metadata?: {
    readonly input_tokens: number;
    readonly output_tokens: number;
    readonly input_token_details?: { readonly cache_read?: number; readonly cache_creation?: number };
  };
  readonly response_metadata?: {
    readonly model_name?: string;
    readonly model?: string;
    readonly loopwright_stop?: Stop;
    readonly loopwright_counts?: Counts;
  };
}

interface Result extends Message {
  readonly tool_call_id: string;
  readonly status?: string;
}

export function readReply(message: Message): GuardReply {
  const { tool_calls: calls = [], usage_metadata: usage, response_metadata: metadata } = message as Reply;
  return {
    text: textIn(message.content),
    calls: calls.map(({ id, name, args }) => ({ callId: id, name, input: args })),
    usage: usage && {
      inputTokens: usage.input_tokens,
      outputTokens: usage.output_tokens,
      cachedInputTokens: usage.input_token_details?.cache_read,
      cacheWriteTokens: usage.input_token_details?.cache_creation,
    },
    modelId: metadata?.model_name || metadata?.model || undefined,
  };
}

/** A reply with the results of its calls, which are among the messages that `follow` it. */
export function readStep(message: Message, follow: readonly Message[]): GuardStep {
  const reply = readReply(message);
  const calls = reply.calls?.map((call) => {
    const result = (follow as Result[]).find(
      ({ type, tool_call_id }) => type === 'tool' && tool_call_id === call.callId,
    );
    return {
      ...call,
      output: result?.content,
      status: result ? (result.status === 'error' ? 'error' : 'ok') : 'skipped',
    } as const;
  });
  return { ...reply, calls };
}

function stepsIn(messages: readonly Message[]): GuardStep[] {
  const starts = messages.flatMap(({ type }, index) => (type === 'ai' ? [index] : []));
  return starts.map((start, n) => readStep(messages[start] as Message, messages.slice(start + 1, starts[n + 1])));
}

/** Stores the counts in the reply, and so in the checkpoint, where they outlast a summary of the replies before it. */
export function noteCounts(reply: Message, { iterations, usage }: Counts): void {
  Object.assign(reply, { response_metadata: { ...reply.response_metadata, loopwright_counts: { iterations, usage } } });
}

const NOTHING_SPENT = { inputTokens: 0, outputTokens: 0, costUsd: 0 };

/** The steps in a run's messages, with an empty one for each that a summary removed, and any usage that they lack. */
export function runSoFar(messages: readonly Message[]): { steps: GuardStep[]; usage?: Usage } {
  const kept = stepsIn(messages);
  const last: Reply | undefined = messages.findLast(({ type }) => type === 'ai');
  const counts = last?.response_metadata?.loopwright_counts;
  if (!counts) return { steps: kept };
  const removed = Array.from({ length: counts.iterations - kept.length }, () => ({}));
  return { steps: [...removed, ...kept].map((step) => ({ ...step, usage: NOTHING_SPENT })), usage: counts.usage };
}

/** LangChain takes only instances of its own classes, which this package does not import. */
export function sameKindAs(message: Message, fields: object): Message {
  return new (message.constructor as new (fields: object) => Message)(fields);
}

/** An answer that ends the run. If it takes the place of `reply`, it keeps all of that but its calls. */
export function stopMessage(stop: Stop, reply: Message, replaces: boolean): Message {
  const { id, content, usage_metadata, response_metadata }: Partial<Reply> = replaces ? reply : {};
  return sameKindAs(reply, {
    id,
    content: `${textIn(content)}\n\n${stopText(stop)}`.trim(),
    usage_metadata,
    response_metadata: { model_name: response_metadata?.model_name, loopwright_stop: stop },
  });
}

export function stopIn(message: Message | undefined): Stop | undefined {
  return (message as Reply | undefined)?.response_metadata?.loopwright_stop;
}
