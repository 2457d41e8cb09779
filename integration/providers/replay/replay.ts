import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describeError, ExecutionLoop, type Model, RetryPolicy, type RunResult, type Tool, tool } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import { modelFor, type Packages } from './clients.js';
import { type Item, itemsOf, withComparableIds } from './items.js';
import type { Api, Exchange, Wire } from './recording.js';
import { type ReplayServer, serve } from './server.js';

export interface ReplayOptions {
  readonly packages: Packages;
  /** Before each request, the loop, the model and the store are made anew, and only the files on disk remain. */
  readonly restart: boolean;
  readonly seed: number;
}

/** Runs a real loop through a recording. Throws unless each request carries what the recorded one did. */
export async function replay(exchanges: readonly Exchange[], options: ReplayOptions): Promise<void> {
  const server = await serve(exchanges, options.seed);
  const dir = mkdtempSync(join(tmpdir(), 'loopwright-replay-'));
  try {
    const recorded = exchanges.map(({ api, request }) => itemsOf(api as Api, request));
    const tools = toolsOf(exchanges, recorded.at(-1) ?? []);
    const build = (): ExecutionLoop => {
      const models = exchanges.map((exchange) => modelFor(exchange, options.packages, server.baseURL));
      return new ExecutionLoop({
        model: (request, call) => ((models[server.answered.length] ?? models.at(-1)) as Model)(request, call),
        tools,
        store: new FileCheckpointStore(dir),
        retry: { model: new RetryPolicy({ maxDelayMs: 0 }) },
      });
    };

    let loop = build();
    let result: RunResult | undefined;
    // One more turn than was recorded shows what becomes of the last reply, and is refused.
    for (let turn = 0; turn <= exchanges.length && result?.status !== 'failed'; turn++) {
      if (options.restart) [loop, server.allowance] = [build(), 1];
      while (result && 'resumeAt' in result && Date.now() < (result.resumeAt ?? 0)) await setTimeout(1);
      const next = recorded[server.answered.length]?.at(-1);
      const text = next?.kind === 'user' ? next.text : 'Thank you';
      result = await (result?.status === 'paused' ? loop.resume('s') : loop.run(text, { sessionId: 's' }));
    }
    checkEnding(exchanges, server, result);

    const responses = exchanges.map(({ response }) => response).join();
    for (const [index, { api }] of exchanges.entries()) {
      assert.deepEqual(
        withComparableIds(itemsOf(api as Api, server.answered[index]), responses),
        withComparableIds(recorded[index] ?? [], responses),
      );
    }
  } finally {
    server.close();
    rmSync(dir, { recursive: true, force: true });
  }
}

/** The recorded tools, which give the recorded results in the order of the calls. */
function toolsOf(exchanges: readonly Exchange[], conversation: readonly Item[]): Record<string, Tool> {
  const outputs = conversation.flatMap((item) => (item.kind === 'result' ? [item.output] : []));
  const declared: Wire[] = exchanges.flatMap(({ request }) => request.tools ?? []);
  const names = declared
    .flatMap((entry) => entry.function_declarations ?? entry.functionDeclarations ?? entry.function ?? entry)
    .map(({ name, type }): string => name ?? type);
  const execute = (): unknown => outputs.shift() ?? 'No result was recorded';
  return Object.fromEntries(
    names.map((name) => [name, tool({ description: name, input: { type: 'object' }, execute })]),
  );
}

function checkEnding(exchanges: readonly Exchange[], server: ReplayServer, result: RunResult | undefined): void {
  const problem = result?.status === 'failed' ? describeError(result.error) : undefined;
  assert.equal(
    server.answered.length,
    exchanges.length,
    `The loop made too few requests: ${problem ?? result?.reason}`,
  );
  const { status, response } = exchanges.at(-1) as Exchange;
  if (status >= 400) {
    assert.equal(result?.reason, 'model_error');
    assert.ok(problem?.includes(JSON.parse(response).error.message), `The error lost its message: ${problem}`);
    assert.deepEqual(server.refused, [], 'A permanent error was retried');
    return;
  }
  assert.equal(result?.reason, 'rate_limited', `The last reply was not accepted: ${problem ?? result?.reason}`);
  const after = JSON.stringify(server.refused.at(-1));
  for (const [, signed = ''] of response.matchAll(/"(?:signature|data)": ?"([^"]+)"/g)) {
    assert.ok(after.includes(signed), 'The signed reasoning of the last reply was not sent back');
  }
}
