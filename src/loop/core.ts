import type { RunMessage } from '../journal/entry.js';
import type { Journals } from '../sessions/journals.js';
import type { LoopEvent } from './events.js';
import type { LoopConfig } from './options.js';

/** Asked before a run begins in a named session, or a driven one goes on, for what a driver adds to its message. It may be asked again. */
export type BeforeRun = (
  sessionId: string,
  message: RunMessage,
) => Promise<Pick<RunMessage, 'budget' | 'route'> | undefined>;

/** What all the runs of one loop share. */
export interface LoopCore {
  readonly config: LoopConfig;
  readonly journals: Journals;
  readonly publish: (event: LoopEvent) => void;
  readonly beforeRun: Set<BeforeRun>;
}
