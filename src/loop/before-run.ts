import * as z from 'zod/mini';
import { textOf } from '../model/message.js';
import { text } from '../support/options.js';
import type { ActiveRun } from './active-run.js';
import { askHook, isStop, recordStop } from './hooks.js';
import { failed, type Outcome } from './result.js';

const decisionSchema = z.strictObject({ input: text }, 'expected { stop } or { input }');

/** Has `beforeRun` decide on the oldest message that waits for it. */
export async function checkMessage(run: ActiveRun): Promise<Outcome | undefined> {
  const { content, unattended = false } = run.state.unchecked ?? { content: [] };
  const files = content.filter((part) => part.type === 'file');
  let rewritten: string | undefined;
  try {
    for (const hook of run.config.hooks.beforeRun) {
      const view = Object.assign(run.view(), { files, unattended });
      const decision = await askHook(run, 'beforeRun', decisionSchema, hook(rewritten ?? textOf(content), view));
      if (isStop(decision)) return void recordStop(run, 'beforeRun', decision);
      rewritten = decision?.input.toWellFormed() ?? rewritten;
    }
  } catch (error) {
    run.scope.throwIfAborted();
    return failed('hook_error', error);
  }
  run.record({ type: 'hook', hook: 'beforeRun', text: rewritten });
  return undefined;
}
