import { describeError } from '../support/errors.js';
import { printable } from '../support/text.js';
import type { Classification } from './classify.js';
import { gatherEvidence } from './evidence.js';
import { isProgrammingError } from './local-errors.js';
import { says } from './wording.js';

const NO_ACCESS: readonly unknown[] = [401, 403];
const MAX_CAUSE_CHARS = 300;

/** The provider's words, if an error of this kind says that it will not take a file in the request. */
export function fileRefusal(error: unknown, kind: Classification['kind']): string | undefined {
  if (kind !== 'permanent') return undefined;
  const evidence = gatherEvidence(error);
  if (NO_ACCESS.includes(evidence.statuses[0]) || isProgrammingError(evidence)) return undefined;
  const cause = printable(describeError(error), MAX_CAUSE_CHARS);
  const isAboutFiles =
    says([cause], 'unreadable-file') || (says([cause], 'about-files') && !says([cause], 'about-tools'));
  return isAboutFiles ? cause : undefined;
}
