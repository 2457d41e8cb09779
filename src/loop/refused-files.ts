import { hasFiles } from '../model/message.js';
import { describeError } from '../support/errors.js';
import { printable } from '../support/text.js';
import type { ActiveRun } from './active-run.js';

const ABOUT_FILES = /\b(images?|PDFs?)\b|\.document\.source\b/i;
const MAX_CAUSE_CHARS = 300;

/**
 * Takes files out of the prompt if the provider refused one, as it would in every later request of the session.
 * Returns whether it did, so that the model is to be asked again.
 */
export function leaveOutRefusedFiles(run: ActiveRun, error: unknown): boolean {
  const { compaction, modelRetry } = run.config;
  const cause = printable(describeError(error), MAX_CAUSE_CHARS);
  const isRefusal = modelRetry.classify(error).kind === 'permanent' && ABOUT_FILES.test(cause);
  if (!compaction || !isRefusal || !run.state.prompt.messages.some(hasFiles)) return false;
  run.tell('files', `Files were left out of this conversation, because the provider refused one: ${cause}`);
  return true;
}
