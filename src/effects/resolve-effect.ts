import * as z from 'zod/mini';
import { effectKey } from '../journal/keys.js';
import type { CheckpointStore } from '../journal/store.js';
import { Liveness } from '../sessions/liveness.js';
import { checkOptions } from '../support/options.js';
import { type Resolution, readResolution } from '../tool/wait.js';
import { effectArguments } from './at-most-once.js';
import { EffectRecord, type EffectState, type KnownOutcome } from './record.js';

/** What really became of an effect: its output, its error, or that the `attempt` which was `unknown` did nothing. */
export type EffectResolution = Resolution | { readonly happened: false; readonly attempt: number };

const didNothing = z.strictObject({ happened: z.literal(false), attempt: z.int().check(z.minimum(1)) });

/**
 * Records the true outcome of an effect that has none, and resolves to whether it did: the first outcome stands. After
 * `happened: false`, which is not taken while the attempt is alive, the next `atMostOnce` runs its work.
 */
export async function resolveEffect(
  store: CheckpointStore,
  key: string,
  resolution: EffectResolution,
): Promise<boolean> {
  checkOptions('resolveEffect', effectArguments, { store, key });
  const record = new EffectRecord(store, key);
  if ('happened' in Object(resolution)) {
    // It names the attempt, since what was found out about one says nothing of the next.
    const { attempt } = checkOptions('resolveEffect', didNothing, resolution);
    const hasEnded = async ({ isOpen, attempts, token }: EffectState): Promise<boolean> =>
      isOpen && attempts === attempt && !(await Liveness.of(store).isAlive(token));
    await record.read();
    return record.writeIf(hasEnded, { type: 'effect-cleared' });
  }
  const read = readResolution('resolveEffect', resolution);
  const outcome: KnownOutcome =
    read.error === undefined ? { status: 'ok', output: read.output } : { status: 'error', error: read.error };
  await record.read();
  return record.writeIf(({ isOpen }) => isOpen, { type: 'effect-outcome', outcome });
}

/** Removes an effect's record. The next `atMostOnce` with that key runs its work again. */
export async function deleteEffect(store: CheckpointStore, key: string): Promise<void> {
  checkOptions('deleteEffect', effectArguments, { store, key });
  await store.delete(effectKey(key));
}
