import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ExecutionLoop, maxIterations, tool } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import { onTestFinished, vi } from 'vitest';
import { tempDir } from '../support/temp-dir.js';

export const entry = (n, epoch = 'e') => ({ v: 1, epoch, type: 'test', n });
export const entries = (count, epoch = 'e') => Array.from({ length: count }, (_, n) => entry(n, epoch));

export async function listed(store) {
  const ids = [];
  for await (const id of store.list()) ids.push(id);
  return ids.sort();
}

/** The lines given to `console.warn` from now to the end of the test. */
export function warnings() {
  const lines = [];
  const spy = vi.spyOn(console, 'warn').mockImplementation((line) => lines.push(line));
  onTestFinished(() => spy.mockRestore());
  return lines;
}

/** A file store in a new folder, and the path of its only journal. */
export function fileStore(options = { sync: false }) {
  const dir = tempDir();
  return {
    dir,
    store: new FileCheckpointStore(dir, options),
    path: () =>
      join(
        dir,
        readdirSync(dir).find((name) => name.endsWith('.jsonl')),
      ),
  };
}

/** A loop whose model calls the tool `step` once a turn, `steps` times. It works from the history, so it can resume. */
export function steppingLoop({ steps, execute, idempotent = false, ...options }) {
  const model = async ({ messages }) => {
    const n = messages.length >> 1;
    return n < steps
      ? { content: [{ type: 'tool-call', id: `c${n}`, name: 'step', input: { n } }], finish: 'tool-calls' }
      : { content: [{ type: 'text', text: 'done' }], finish: 'stop' };
  };
  const tools = { step: tool({ input: { type: 'object' }, idempotent, execute }) };
  return new ExecutionLoop({ model, tools, stopWhen: [maxIterations(steps + 1)], ...options });
}
