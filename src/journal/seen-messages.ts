import { type Message, userMessage } from '../model/message.js';
import { foldRuns } from './earlier-runs.js';
import type { SessionState } from './session-state.js';
import type { CheckpointStore } from './store.js';

/** A message as it first joined the history: the `number`th that its `run` added, from 1. */
export interface SeenMessage {
  readonly run: number;
  readonly number: number;
  readonly message: Message;
}

/**
 * Shows `visit` every message that some runs have added to the history, with the whole of a clipped result. It follows
 * the fold and not the entries, so it shows nothing that a hook kept from the model.
 */
export async function visitMessages(
  store: CheckpointStore,
  session: SessionState,
  runs: { readonly first: number; readonly last: number },
  signal: AbortSignal,
  visit: (seen: SeenMessage) => void,
): Promise<void> {
  const wholeOutputs = new Map<string, string>();
  /** The messages of the latest iteration, which a guardrail may still withdraw. */
  let held: SeenMessage[] = [];
  let count = 0;
  const release = (): void => {
    for (const seen of held.splice(0)) visit(seen);
  };

  await foldRuns(store, session, runs, ({ state, entry, added }) => {
    signal.throwIfAborted();
    if (entry.type === 'reply' || entry.type === 'run') release();
    if (entry.type === 'run') count = 0;
    if (entry.type === 'hook' && entry.hook === 'verify') held = held.filter(({ message }) => message.role === 'user');
    // A person may have edited a call.
    if (entry.type === 'approval')
      held = held.map((seen) =>
        seen.message.role === 'assistant' ? { ...seen, message: state.prompt.messages.at(-1) as Message } : seen,
      );
    if (entry.type === 'result' && entry.whole !== undefined) wholeOutputs.set(entry.callId, entry.whole);
    for (const shown of added) {
      const output = shown.role === 'tool' ? wholeOutputs.get(shown.callId) : undefined;
      const told = entry.type === 'note' && entry.whole ? userMessage(entry.whole) : shown;
      held.push({
        run: state.run.number,
        number: ++count,
        message: output ? ({ ...shown, output } as Message) : told,
      });
    }
    if (!state.run.calls) wholeOutputs.clear();
  });
  release();
}
