import {
  type ChatMessage,
  ExecutionLoop,
  type LoopOptions,
  type Message,
  type Model,
  maxIterations,
  type RunResult,
  textOf,
  tool,
} from 'loopwright';
import { lookup, MAX_STEPS, nextTurn } from '../harness/workload.ts';
import type { Adapter } from './index.ts';
import { lookupSchema } from './lookup-schema.ts';

export type Loop = ExecutionLoop<unknown, string, string>;

/** The workload's model. `idOf` tells it which run a prompt belongs to. */
export const modelOf =
  (idOf: (messages: readonly Message[]) => string): Model =>
  async ({ messages }, { onDelta }) => {
    const turn = await nextTurn(idOf(messages), messages);
    const usage = { inputTokens: 1, outputTokens: 1 };
    if (turn.call) {
      const { id, input } = turn.call;
      return { content: [{ type: 'tool-call', id, name: 'lookup', input }], finish: 'tool-calls', usage };
    }
    let text = '';
    for (let count = 0; count < turn.deltas; count++) {
      text += turn.text;
      onDelta({ type: 'text', text: turn.text });
      await null;
    }
    return { content: [{ type: 'text', text }], finish: 'stop', usage };
  };

const model = modelOf((messages) => textOf((messages[0] as ChatMessage).content));

const tools = { lookup: tool({ description: 'lookup', input: lookupSchema, execute: lookup }) };

/** A loop with a listener and every default condition. Only the cap on iterations is raised. */
export function newLoop(options: Partial<LoopOptions> = {}): Loop {
  const loop = new ExecutionLoop({
    model,
    tools,
    stopWhen: [maxIterations(MAX_STEPS)],
    ...options,
  });
  loop.on('*', () => {});
  return loop;
}

/** The answer of a completed run. Throws for any other. */
export function answerOf(result: RunResult<string, string>): string {
  if (result.status === 'completed') return result.output;
  throw new Error(`The run ended as ${result.reason}`, { cause: 'error' in result ? result.error : undefined });
}

export function plain(loop: Loop = newLoop()): Adapter {
  return {
    run: async (id) => answerOf(await loop.run(id)),
    async stream(id, onDelta) {
      const run = loop.start(id);
      run.on('delta', onDelta);
      return answerOf(await run.result);
    },
  };
}

export function forAwait(): Adapter {
  const loop = newLoop();
  async function run(id: string, onDelta?: () => void): Promise<string> {
    const handle = loop.start(id);
    for await (const event of handle) if (event.type === 'delta') onDelta?.();
    return answerOf(await handle.result);
  }
  return { run, stream: run };
}
