import type { CallResult } from '../journal/entry.js';
import { checkedInput, type OpenCall } from '../journal/run-state.js';
import { callFingerprint } from '../journal/unknown-calls.js';
import type { ActiveRun } from '../loop/active-run.js';
import type { FinishedCall } from '../stop/views.js';
import type { CallVerdict, ValidCall } from './policy.js';

/** The results of a run's calls to `cache` tools. */
export class CallCache {
  readonly #finished = new Map<string, Pick<CallResult, 'status' | 'output' | 'files'>>();
  /** The reply in hand, and its calls by fingerprint. */
  #batch: { readonly calls: readonly OpenCall[]; readonly equals: Map<string, OpenCall[]> } | undefined;

  add(run: ActiveRun, calls: readonly FinishedCall[]): void {
    for (const call of calls) {
      if (call.status === 'ok' && run.config.tools.get(call.name)?.cache)
        this.#finished.set(callFingerprint(call), call);
    }
  }

  /** An equal call's result, or `later` while an earlier equal call of the same reply has none. */
  verdictOn(call: OpenCall, calls: readonly OpenCall[]): CallVerdict {
    const key = keyOf(call);
    if (this.#batch?.calls !== calls) this.#batch = { calls, equals: byFingerprint(calls) };
    const equals = this.#batch.equals.get(callFingerprint(call.part)) ?? [];
    // A second try after an unknown outcome is the model's to ask for, once it has seen the first.
    const isUsable = ({ result }: OpenCall): boolean =>
      !result || result.status === 'ok' || result.status === 'unknown';
    const first = equals.find((one) => isUsable(one) && keyOf(one) === key);
    const reused = this.#finished.get(key) ?? first?.result;
    if (reused) return { status: reused.status, output: reused.output, files: reused.files, cause: 'cached' };
    return first && first !== call ? 'later' : undefined;
  }
}

export function reuseResults(run: ActiveRun, { call, tool }: ValidCall): CallVerdict {
  if (!tool.cache || call.attempts > 0) return undefined;
  run.cache ??= new CallCache();
  return run.cache.verdictOn(call, run.state.run.calls ?? []);
}

function keyOf(call: OpenCall): string {
  return callFingerprint({ ...call.part, input: checkedInput(call) });
}

function byFingerprint(calls: readonly OpenCall[]): Map<string, OpenCall[]> {
  const equals = new Map<string, OpenCall[]>();
  for (const call of calls) {
    const key = callFingerprint(call.part);
    if (!equals.get(key)?.push(call)) equals.set(key, [call]);
  }
  return equals;
}
