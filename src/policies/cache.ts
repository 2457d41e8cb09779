import type { CallResult } from '../journal/entry.js';
import type { OpenCall } from '../journal/run-state.js';
import { callFingerprint } from '../journal/unknown-calls.js';
import type { ActiveRun } from '../loop/active-run.js';

/** Fills the cache of a run that is taken up again with the results that it has had. */
export function restoreCache(run: ActiveRun): void {
  const { finished = [], calls = [] } = run.state.run;
  const recent = calls.flatMap(({ part, result }) => (result ? [{ ...part, ...result }] : []));
  for (const call of [...finished.flatMap((iteration) => iteration.calls), ...recent]) {
    if (call.status !== 'ok' || !run.config.tools.get(call.name)?.cache) continue;
    run.cache = (run.cache ?? new Map()).set(callFingerprint(call), call);
  }
}

/** The result of an equal call of this run, or else what `execute` gives. */
export async function reuseOr(
  run: ActiveRun,
  call: OpenCall,
  execute: () => Promise<CallResult | undefined>,
): Promise<CallResult | undefined> {
  run.cache ??= new Map();
  const key = callFingerprint(call.part);
  // A second try after an unknown outcome is the model's to ask for, once it has seen the first.
  const isUnknownTwin = ({ part, result }: OpenCall): boolean =>
    result?.status === 'unknown' && callFingerprint(part) === key;
  const earlier = run.state.run.calls?.find(isUnknownTwin)?.result ?? run.cache.get(key);
  const result = (async () => {
    const reused = await earlier;
    return reused && reused.status !== 'error' && !call.child ? { ...reused, cause: 'cached' as const } : execute();
  })();
  run.cache.set(key, result);
  if ((await result)?.status !== 'ok') run.cache.delete(key);
  return result;
}
