import { LoopwrightError } from '../support/errors.js';
import { objectWith } from '../support/options.js';
import { printable } from '../support/text.js';

/** One record of a journal: plain JSON. A store keeps all its fields as they are, and reads only `epoch`. */
export interface Entry {
  /** The format version. */
  readonly v: number;
  /** Random, and the same in every entry of one journal. */
  readonly epoch: string;
  readonly type: string;
}

/**
 * Keeps append-only journals by id. Any non-empty string is a valid id.
 *
 * The first four methods are required. A store has all of `hold`, `release` and `isHeld` or none, and both snapshot
 * methods or neither. `storeContract` of `loopwright/testing` checks a store of your own.
 */
export interface CheckpointStore {
  /**
   * The entries from position `from` (default 0) on; `[]` for an unknown id or a position past the end. It may stop
   * early, once the entries after the first take about `maxBytes` as JSON. The caller then asks for the rest.
   */
  load(id: string, from?: number, maxBytes?: number): Promise<Entry[]>;
  /**
   * Adds all the entries or none, and resolves once they are durable. Rejects with `ConflictError`, and creates
   * nothing, unless the journal holds exactly `expectedLength` entries and has the same epoch as the new ones. The
   * check and the write are one atomic step. Any other rejection means that the entries may or may not have landed.
   */
  append(id: string, expectedLength: number, entries: readonly Entry[]): Promise<void>;
  /**
   * The id of every journal, in no particular order. It may leave out those that do not begin with `prefix`. The
   * library's own records have ids that begin with `$loopwright/`.
   */
  list(prefix?: string): AsyncIterable<string>;
  /** Removes a journal, and its snapshots. An unknown id is not an error. */
  delete(id: string): Promise<void>;

  /**
   * Shows every process that this one is at work on the run with this `token`, until `release` or until this process
   * dies. With `release` and `isHeld`, it tells a running session from a crashed one. A token is random, is used once,
   * and has only letters, digits and `-`.
   *
   * Without these methods, another process's run looks crashed. `resume` takes it over, and so does a runner when it
   * starts, or after five minutes without an entry.
   */
  hold?(token: string): Promise<void>;
  /** Ends a hold of this store's. It must end even if this rejects, if only after a while. */
  release?(token: string): Promise<void>;
  /** Whether a living process holds `token`. This is only advice: `append` still decides who writes. */
  isHeld?(token: string): Promise<boolean>;
  /**
   * Reports the id of a journal soon after any process appends to it, so that a runner need not keep looking at all of
   * them. It may report too much or too little. It does not keep the process alive. Returns a function that ends it.
   * It should report every `message`, `decision`, `outcome` and `stop`.
   */
  watch?(listener: (id: string) => void): () => void;

  /**
   * Keeps a text beside a journal, in place of any of that name, so that a long journal opens quickly. It is a cache,
   * and need not be durable. It keeps nothing if there is no such journal. A name has only `a-z`, digits and `-`. A
   * journal may have thousands, of up to tens of megabytes, and they are as private as the journal.
   */
  saveSnapshot?(id: string, name: string, text: string): Promise<void>;
  /**
   * The text saved under that name, or `undefined`. The caller checks it, so it may be old or cut short. A miss is
   * common, so make it cheap.
   */
  loadSnapshot?(id: string, name: string): Promise<string | undefined>;
}

/** An append lost: another writer added to the journal, or deleted it. A store of your own throws it from `append`. */
export class ConflictError extends LoopwrightError {
  override name = 'ConflictError';

  constructor(id: string = '') {
    super('conflict', `Another writer changed or deleted the journal "${printable(id)}"`);
  }
}

export const storeOption = objectWith('a CheckpointStore', 'load', 'append', 'list', 'delete');
