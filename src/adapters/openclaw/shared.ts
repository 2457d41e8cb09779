import type { RunNote } from './runs.js';
import type { LoopService } from './service.js';

interface Shared {
  /** The running service, or why there is none. */
  service: LoopService | string;
  /** By run id. They outlive a reload, during which a run may go on. */
  readonly runs: Map<string, RunNote>;
}

export const NOT_RUNNING = 'Its service is not running';

const KEY = Symbol.for('loopwright.autonomous-loop');
const holder = globalThis as { [KEY]?: Shared };
holder[KEY] ??= { service: NOT_RUNNING, runs: new Map() };

/** The gateway loads several copies of this module, and runs the hooks in one and the service in another. */
export const shared: Shared = holder[KEY];

export function runningService(): LoopService | undefined {
  return typeof shared.service === 'string' ? undefined : shared.service;
}
