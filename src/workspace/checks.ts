import { stripVTControlCharacters } from 'node:util';
import pTimeout from 'p-timeout';
import { describeError, LoopwrightError } from '../index.js';
import { redact } from '../support/redact.js';
import { oneLine } from '../support/text.js';
import type { Feature } from './features.js';
import type { Verify } from './verify.js';

export interface CheckSettings {
  readonly dir: string;
  readonly verify?: Verify | undefined;
  readonly verifyTimeoutMs: number;
}

/** What each check has said since the round ended: `true`, or why it failed. */
export type Verdicts = Map<string, true | string>;

const MAX_FAILURE_LINES = 30;

/** One check at a time, since end-to-end tests share ports and files. Returns the failures by id. */
export async function checkAll(
  { dir, verify, verifyTimeoutMs }: CheckSettings,
  features: readonly Feature[],
  verdicts: Verdicts,
  outer: AbortSignal,
): Promise<Map<string, string>> {
  const failed = new Map<string, string>();
  for (const feature of features) {
    if (!verify || feature.status !== 'passing' || verdicts.get(feature.id) === true) continue;
    outer.throwIfAborted();
    const over = new AbortController();
    const check = async (): Promise<boolean | string> => verify(feature, { dir, signal: over.signal });
    const fallback = (): string => {
      const message = `The check did not finish in ${verifyTimeoutMs} ms`;
      over.abort(new LoopwrightError('timeout', message));
      return message;
    };
    const verdict = await pTimeout(check(), { milliseconds: verifyTimeoutMs, fallback, signal: outer })
      .catch(describeError)
      .finally(() => over.abort());
    // A check that was interrupted says nothing about its feature.
    outer.throwIfAborted();
    if (verdict !== true)
      failed.set(feature.id, (typeof verdict === 'string' && excerpt(verdict)) || 'The check did not pass');
    verdicts.set(feature.id, failed.get(feature.id) ?? true);
  }
  return failed;
}

/** The first line, which says how it failed, and the last ones, with secrets masked. */
function excerpt(output: string): string {
  const [first = '', ...rest] = redact(stripVTControlCharacters(output)).trim().split(/\s*\n/);
  return [first, ...rest.slice(-MAX_FAILURE_LINES)].map((line) => oneLine(line)).join('\n');
}
