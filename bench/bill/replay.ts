// Plays recorded runs through the real loop, as the messages of one session, and adds up what a provider would bill.
import assert from 'node:assert/strict';
import * as z from 'zod';
import {
  type Compaction,
  ExecutionLoop,
  type Message,
  type Model,
  type ModelReply,
  type ModelRequest,
  maxIterations,
  type Part,
  textOf,
  tool,
} from '../../src/index.js';
import type { RecordedRun, RecordedStep } from '../stuck/runs.js';
import { type Block, blockOf, CHARS_PER_TOKEN, PromptCache, type Tokens, tokensIn } from './prompt-cache.js';

export const WINDOW_TOKENS = 200_000;
/** The recordings have neither a system prompt nor the tasks' texts. */
const SYSTEM_TOKENS = 3000;
const TASK_TOKENS = 500;

export interface Bill extends Tokens {
  readonly cuts: number;
  /** The mean prompt of a step, in tokens. */
  readonly meanPrompt: number;
  /** The share of the tokens above that went to summaries. */
  readonly summaries: Tokens;
  /** The tokens if no prompt held any history: each is written once, and only the system prompt is read again. */
  readonly floor: Tokens;
}

/** A text that the recording shortened, at its first length again. */
export function atFullLength(text: string): string {
  return text.padEnd(Number(/\[\[cut len=(\d+) sha256=/.exec(text)?.[1] ?? 0), ' filler');
}

/** The first `total` steps that call a tool, as one list for each run. */
export function chain(runs: readonly RecordedRun[], total: number): RecordedStep[][] {
  const chained: RecordedStep[][] = [];
  let left = total;
  for (const run of runs) {
    const steps = run.steps.filter(({ calls }) => calls.length > 0).slice(0, left);
    if (steps.length > 0) chained.push(steps);
    left -= steps.length;
  }
  assert.equal(left, 0, `The runs have fewer than ${total} steps`);
  return chained;
}

function filler(label: string, tokens: number): string {
  return label.padEnd(tokens * CHARS_PER_TOKEN, ' filler');
}

/** Only the text counts, and not the ids or the JSON around it. */
function textIn(message: Message): string {
  if (message.role === 'tool') return `${message.output}`;
  return textOfParts(message.content);
}

function textOfParts(parts: readonly Part[]): string {
  const calls = parts.map((part) => (part.type === 'tool-call' ? `${part.name} ${JSON.stringify(part.input)}` : ''));
  return textOf(parts) + calls.join('');
}

function sum(a: Tokens, b: Tokens): Tokens {
  return { read: a.read + b.read, written: a.written + b.written, output: a.output + b.output };
}

export async function replay(
  tasks: readonly RecordedStep[][],
  compaction: Compaction | undefined,
  summaryTokens: number,
): Promise<Bill> {
  const cache = new PromptCache();
  const blocks = new WeakMap<Message, Block>();
  /** Of the calls that have yet to start, which they do in order. */
  const results: string[] = [];
  const none: Tokens = { read: 0, written: 0, output: 0 };
  let [forSteps, summaries, floor] = [none, none, none];
  let [replies, cuts] = [0, 0];
  let upcoming: RecordedStep[] = [];

  function promptOf({ system, tools, messages }: ModelRequest): Block[] {
    const blockFor = (message: Message): Block => {
      const block = blocks.get(message) ?? blockOf(textIn(message));
      blocks.set(message, block);
      return block;
    };
    return [blockOf(`${system}${JSON.stringify(tools)}`), ...messages.map(blockFor)];
  }

  function nextReply(): ModelReply {
    const step = upcoming.shift();
    if (!step) return { content: [{ type: 'text', text: 'Done.' }], finish: 'stop' };
    const content: Part[] = step.text ? [{ type: 'text', text: atFullLength(step.text) }] : [];
    for (const { name, input, output } of step.calls) {
      results.push(atFullLength(output));
      const whole = JSON.parse(
        JSON.stringify(input, (_, value) => (typeof value === 'string' ? atFullLength(value) : value)),
      );
      content.push({ type: 'tool-call', name, input: whole });
    }
    return { content, finish: 'tool-calls' };
  }

  const model: Model = async (request) => {
    const prompt = promptOf(request);
    const inputTokens = tokensIn(prompt);
    if (inputTokens > WINDOW_TOKENS)
      throw Object.assign(new Error(`prompt is too long: ${inputTokens} tokens > ${WINDOW_TOKENS} maximum`), {
        status: 400,
      });
    const isSummary = request.toolChoice === 'none';
    const reply: ModelReply = isSummary
      ? { content: [{ type: 'text', text: filler(`Summary ${replies}.`, summaryTokens) }], finish: 'stop' }
      : nextReply();
    const output = blockOf(textOfParts(reply.content)).tokens;
    const billed = { ...cache.send(prompt), output };
    if (isSummary) summaries = sum(summaries, billed);
    else {
      const system = tokensIn(prompt.slice(0, 1));
      const fresh = tokensIn(
        prompt.slice(
          1 +
            Math.max(
              0,
              request.messages.findLastIndex(({ role }) => role === 'assistant'),
            ),
        ),
      );
      floor = sum(floor, replies++ === 0 ? billed : { read: system, written: fresh, output });
      forSteps = sum(forSteps, billed);
    }
    return { ...reply, usage: { inputTokens, outputTokens: output } };
  };

  const recorded = tool({
    input: z.looseObject({}),
    execute: () => results.shift() ?? assert.fail('A call ran twice'),
  });
  const names = new Set(tasks.flat().flatMap((step) => step.calls.map(({ name }) => name)));
  const loop = new ExecutionLoop({
    model,
    system: filler('You are a coding agent.', SYSTEM_TOKENS),
    tools: Object.fromEntries([...names].map((name) => [name, recorded])),
    stopWhen: [maxIterations(1_000_000)],
    compaction,
  });
  loop.on('compact', () => cuts++);
  for (const [index, steps] of tasks.entries()) {
    upcoming = [...steps];
    const result = await loop.run(filler(`Task ${index}.`, TASK_TOKENS), { sessionId: 'chained' });
    assert.equal(result.reason, 'agent_declares_done', `Task ${index} was cut short`);
  }
  assert.deepEqual([replies, results], [tasks.flat().length + tasks.length, []], 'Steps were left out');
  return {
    ...sum(forSteps, summaries),
    cuts,
    meanPrompt: (forSteps.read + forSteps.written) / replies,
    summaries,
    floor,
  };
}
