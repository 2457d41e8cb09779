import { appendFileSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import * as z from 'zod/mini';
import { describeError, type TriggerEvent } from '../../index.js';
import { checkOptions, count, identifier } from '../../support/options.js';
import { printable } from '../../support/text.js';
import { agentFileName } from './stop-files.js';

/** Options of `triggerLog`. */
export interface TriggerLogOptions {
  /** The size past which a log becomes `.log.1`, replacing the one before. At least 10,000. Default 1,000,000. */
  readonly maxBytes?: number | undefined;
}

const optionsSchema = z.strictObject({ maxBytes: z._default(count(10_000), 1_000_000) });

const MAX_VALUE_CHARS = 300;

/**
 * A listener for `trigger.on('*', …)` that writes each event as one line of `<dir>/logs/autonomous-loop-<agentId>.log`.
 * It writes at once and keeps no file open, so there is nothing to flush or close.
 */
export function triggerLog(dir: string, options: TriggerLogOptions = {}): (event: TriggerEvent) => void {
  const folder = resolve(checkOptions('triggerLog: dir', identifier, dir), 'logs');
  const { maxBytes } = checkOptions('triggerLog', optionsSchema, options);
  return ({ type, agentId, ...fields }) => {
    const path = join(folder, `autonomous-loop-${agentFileName(agentId)}.log`);
    const line = `${[new Date().toISOString(), type, ...Object.entries(fields).map(describeField)].join(' ')}\n`;
    const size = statSync(path, { throwIfNoEntry: false })?.size;
    if (size === undefined) mkdirSync(folder, { recursive: true, mode: 0o700 });
    else if (size + Buffer.byteLength(line) > maxBytes) renameSync(path, `${path}.1`);
    appendFileSync(path, line, { mode: 0o600 });
  };
}

/** Text is quoted, so that it can pass for neither a line nor a field. A message may hold anything, so it is left out. */
function describeField([key, value]: [string, unknown]): string {
  if (key === 'message') return `messageChars=${String(value).length}`;
  const shown = key === 'error' ? describeError(value) : value;
  return `${key}=${JSON.stringify(typeof shown === 'string' ? printable(shown, MAX_VALUE_CHARS) : shown)}`;
}
