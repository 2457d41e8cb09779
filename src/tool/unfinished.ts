import { isObject } from '../support/json.js';

const UNFINISHED: unique symbol = Symbol.for('loopwright.unfinished');

/** What a tool returns for a call that it did not carry through, so that the call is not taken for a check of another. */
export interface Unfinished {
  readonly [UNFINISHED]: true;
  /** What the model is told. */
  readonly text: string;
  /** A later call carries it on, so nothing has gone wrong. */
  readonly goesOn: boolean;
}

export function unfinished(text: string, goesOn: boolean = false): Unfinished {
  return { [UNFINISHED]: true, text, goesOn };
}

export function isUnfinished(returned: unknown): returned is Unfinished {
  return isObject(returned) && UNFINISHED in returned;
}
