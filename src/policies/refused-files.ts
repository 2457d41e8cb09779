import type { ActiveRun } from '../loop/active-run.js';
import { tell } from '../loop/tell.js';
import { hasFiles } from '../model/message.js';
import { fileRefusal } from '../retry/file-refusal.js';

/**
 * Takes files out of the prompt if the provider refused one, as it would in every later request of the session.
 * Returns whether it did, so that the model is to be asked again.
 */
export function leaveOutRefusedFiles(run: ActiveRun, error: unknown): boolean {
  const { compaction, modelRetry } = run.config;
  const cause = fileRefusal(error, modelRetry.classify(error).kind);
  const { prompt, newFilesRefused } = run.state;
  if (!compaction || !cause || !prompt.messages.some(hasFiles)) return false;
  // New files that are refused twice in a row point to an old one: some limits apply only once there are many.
  const earlier = (newFilesRefused && prompt.messages.slice(0, prompt.answeredCount).some(hasFiles)) || undefined;
  tell(run, 'files', `Files were left out of this conversation, because the provider refused one: ${cause}`, {
    detail: cause,
    earlier,
  });
  return true;
}
