import type { RunMessage } from '../journal/entry.js';
import type { Journals } from '../sessions/journals.js';
import type { LoopEvent } from './events.js';
import type { LoopConfig } from './options.js';

/** What a driver adds to a run: whose it is, and what is left of the budget that spans its rounds. */
export type RunTerms = Pick<RunMessage, 'budget' | 'route'>;

/** Asked before a run begins in a named session, or a driven one goes on. It may be asked again. */
export type TermsSource = (sessionId: string, unattended: boolean) => Promise<RunTerms | undefined>;

/** What all the runs of one loop share. */
export interface LoopCore {
  readonly config: LoopConfig;
  readonly journals: Journals;
  readonly publish: (event: LoopEvent) => void;
  readonly termsSources: Set<TermsSource>;
}
