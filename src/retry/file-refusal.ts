import { describeError } from '../support/errors.js';
import { printable } from '../support/text.js';
import type { Classification } from './classify.js';
import { gatherEvidence } from './evidence.js';

/** A word of its own, and not a piece of a name such as `gpt-image-1`. */
const ABOUT_FILES = /(?<![\w-])(images?|image_url|PDFs?)(?![\w-])|\.document\.source\b/i;
/** A tool or one of its arguments may be called `image`. */
const ABOUT_TOOLS = /\btools[.[]\d|\bschema for function\b/i;
const NO_ACCESS: readonly unknown[] = [401, 403];
const MAX_CAUSE_CHARS = 300;

/** The provider's words, if an error of this kind says that it will not take a file in the request. */
export function fileRefusal(error: unknown, kind: Classification['kind']): string | undefined {
  if (kind !== 'permanent' || NO_ACCESS.includes(gatherEvidence(error).statuses[0])) return undefined;
  const cause = printable(describeError(error), MAX_CAUSE_CHARS);
  return ABOUT_FILES.test(cause) && !ABOUT_TOOLS.test(cause) ? cause : undefined;
}
