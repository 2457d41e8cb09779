import type { Message } from '../../../index.js';
import { historyProblem } from '../../../model/history.js';
import { misuse } from '../../../support/options.js';

/** Throws unless the messages can be sent to a model. */
export function checkHistory(owner: string, messages: readonly Message[]): readonly Message[] {
  const problem = Array.isArray(messages) ? historyProblem(messages) : 'expected a list of messages';
  if (problem) throw misuse(owner, problem);
  return messages;
}
