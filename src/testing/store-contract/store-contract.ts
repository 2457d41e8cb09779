import * as z from 'zod/mini';
import { type CheckpointStore, describeError } from '../../index.js';
import { callback, checkOptions } from '../../support/options.js';
import { optionalChecks } from './optional-checks.js';
import { requiredChecks } from './required-checks.js';

/** Hooks for a store that keeps its data outside the object. */
export interface StoreContractOptions<Store> {
  /** Opens a second store on the same data, as another process would. It exposes stale caches and in-process locks. */
  readonly reopen?: ((store: Store) => Store | Promise<Store>) | undefined;
  /** Called once for every store that a check created or reopened, the last one first. */
  readonly close?: ((store: Store) => unknown) | undefined;
}

/** One rule of the contract. Pass it to a test runner as `test(name, run)`. */
export interface StoreCheck {
  /** The rule, in words. */
  readonly name: string;
  /** Rejects if the store breaks the rule, saying what was expected and what happened. */
  run(): Promise<void>;
}

const schema = z.strictObject({
  create: callback,
  reopen: z.optional(callback),
  close: z.optional(callback),
});

/**
 * The checks that a `CheckpointStore` must pass, for any test runner. They cover conflicts, races, epochs, whole
 * batches, awkward ids, exact JSON, `list`, `delete`, and the optional methods that your store has. They cannot test a
 * power cut. Each check calls `create` once, for a new and empty store.
 */
export function storeContract<Store extends CheckpointStore>(
  create: () => Store | Promise<Store>,
  options: StoreContractOptions<Store> = {},
): StoreCheck[] {
  checkOptions('storeContract', schema, { ...options, create });
  return Object.entries({ ...requiredChecks, ...optionalChecks }).map(([name, check]) => ({
    name,
    async run(): Promise<void> {
      const store = await create();
      let other = store;
      try {
        other = (await options.reopen?.(store)) ?? store;
        await check(store, other);
      } catch (cause) {
        throw new Error(`The store breaks the clause "${name}": ${describeError(cause)}`, { cause });
      } finally {
        for (const opened of new Set([other, store])) await options.close?.(opened);
      }
    },
  }));
}
