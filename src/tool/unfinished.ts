import { isObject } from '../support/json.js';

const UNFINISHED: unique symbol = Symbol.for('loopwright.unfinished');

/** What a tool returns for a call that it did not carry through, so that the call is not taken for a check of another. */
export interface Unfinished {
  readonly [UNFINISHED]: true;
  /** What the model is told. */
  readonly text: string;
}

export function unfinished(text: string): Unfinished {
  return { [UNFINISHED]: true, text };
}

export function isUnfinished(returned: unknown): returned is Unfinished {
  return isObject(returned) && UNFINISHED in returned;
}
