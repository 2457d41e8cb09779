import { historyProblem, type Message } from '../index.js';

/** `historyProblem` for one request after another. Of a history that has only grown, it reads just the new part. */
export function historyCheck(): (messages: readonly Message[]) => string | undefined {
  let sound: readonly Message[] = [];
  const callIds = new Set<string>();

  return (messages) => {
    const hasGrown = sound.length > 0 && sound.every((message, index) => message === messages[index]);
    if (!hasGrown) callIds.clear();
    const added = hasGrown ? messages.slice(sound.length) : messages;
    const results = added.filter((message) => message?.role === 'tool');
    const isSound =
      hasGrown &&
      !historyProblem([messages[0] as Message, ...added]) &&
      !results.some(({ callId }) => callIds.has(callId));

    const problem = isSound ? undefined : historyProblem(messages);
    for (const { callId } of results) callIds.add(callId);
    // A message that is not frozen may have changed by the next request.
    sound = !problem && added.every(Object.isFrozen) ? messages : [];
    return problem;
  };
}
