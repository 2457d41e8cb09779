import * as z from 'zod/mini';
import { type CheckpointStore, describeError } from '../index.js';
import { callback, checkOptions } from '../support/options.js';
import { clauses } from './store-clauses.js';
import { optionalClauses } from './store-optional-clauses.js';

/** Hooks for a store that keeps its data outside the object. */
export interface StoreContractOptions<Store> {
  /** Opens a second store on the same data, as another process would. It exposes stale caches and in-process locks. */
  readonly reopen?: ((store: Store) => Store | Promise<Store>) | undefined;
  /** Called once for every store that a check created or reopened, the last one first. */
  readonly close?: ((store: Store) => unknown) | undefined;
}

/** One clause of the contract, ready for any test runner. */
export interface StoreCheck {
  readonly name: string;
  /** Rejects, saying what was expected and what happened, if the store breaks the clause. */
  run(): Promise<void>;
}

const schema = z.strictObject({
  create: callback,
  reopen: z.optional(callback),
  close: z.optional(callback),
});

/** The checks that a `CheckpointStore` must pass. Each calls `create` once, for a new and empty store. */
export function storeContract<Store extends CheckpointStore>(
  create: () => Store | Promise<Store>,
  options: StoreContractOptions<Store> = {},
): StoreCheck[] {
  checkOptions('storeContract', schema, { ...options, create });
  return Object.entries({ ...clauses, ...optionalClauses }).map(([name, clause]) => ({
    name,
    async run(): Promise<void> {
      const store = await create();
      let other = store;
      try {
        other = (await options.reopen?.(store)) ?? store;
        await clause(store, other);
      } catch (cause) {
        throw new Error(`The store breaks the clause "${name}": ${describeError(cause)}`, { cause });
      } finally {
        for (const opened of new Set([other, store])) await options.close?.(opened);
      }
    },
  }));
}
