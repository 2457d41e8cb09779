import type { ActiveRun } from '../loop/active-run.js';
import { hasFiles } from '../model/message.js';
import { fileRefusal } from '../retry/file-refusal.js';

/**
 * Takes files out of the prompt if the provider refused one, as it would in every later request of the session.
 * Returns whether it did, so that the model is to be asked again.
 */
export function leaveOutRefusedFiles(run: ActiveRun, error: unknown): boolean {
  const { compaction, modelRetry } = run.config;
  const cause = fileRefusal(error, modelRetry.classify(error).kind);
  if (!compaction || !cause || !run.state.prompt.messages.some(hasFiles)) return false;
  run.tell('files', `Files were left out of this conversation, because the provider refused one: ${cause}`, {
    detail: cause,
  });
  return true;
}
