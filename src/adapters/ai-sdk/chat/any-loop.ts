import type { ExecutionLoop } from '../../../index.js';
import { objectWith } from '../../../support/options.js';

/** Any loop, whatever its context, output and tools. */
export type AnyLoop = ExecutionLoop<never, unknown>;

export const loopOption = objectWith('an ExecutionLoop', 'on', 'serve');
