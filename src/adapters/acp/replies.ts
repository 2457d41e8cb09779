import type { JsonObject, Part, PendingCall } from '../../index.js';
import { canonicalJson } from '../../support/json.js';
import { redact } from '../../support/redact.js';
import { describe } from './prompt.js';
import type { Step } from './step.js';

const MAX_STEPS_TOLD = 100;

/** The same for calls of one kind with equal input. */
export function callKey(kind: string, input: JsonObject): string {
  return canonicalJson([kind, input]);
}

/** Steps as the parts of a reply. `unknown` are the session's calls whose outcome is unknown. */
export function partsOf(steps: readonly Step[], unknown: readonly PendingCall[]): Part[] {
  const unknownKeys = new Set(unknown.map(({ name, input }) => callKey(name, input)));
  return steps.flatMap((step): Part[] => {
    const said = step.call.said.splice(0);
    if (step.isRefused) return [...said, note(describeStep(step))];
    let { input } = step;
    // The loop would deny a repeat of an unknown call. One that did not ask has run all the same, so it is told apart.
    for (let repeat = 1; !step.asked && unknownKeys.has(callKey(step.kind, input)); repeat++)
      input = { ...input, repeat };
    return [...said, { type: 'tool-call', id: step.id, name: step.kind, input }];
  });
}

/** The steps that the loop had not reached when it ended the turn. It takes no more calls, so they go in as text. */
export function partsOfUnreached(steps: readonly Step[]): Part[] {
  const parts = steps
    .slice(0, MAX_STEPS_TOLD)
    .flatMap((step) => [...step.call.said.splice(0), note(describeStep(step))]);
  return steps.length > MAX_STEPS_TOLD ? [...parts, note(`and ${steps.length - MAX_STEPS_TOLD} more calls`)] : parts;
}

/** A line of ours among the agent's words. */
export function note(text: string): Part {
  return { type: 'text', text: `\n[${text}]\n` };
}

export function masked(parts: readonly Part[]): Part[] {
  return parts.map((part) => ('text' in part ? { ...part, text: redact(part.text) } : part));
}

/** Tells the loop that these parts show nothing of the latest messages, so that a fresh context does not drop those. */
export function markedUnread([first = { type: 'text', text: '' }, ...rest]: readonly Part[]): Part[] {
  return [{ ...first, providerData: { loopwright: { unread: true } } }, ...rest];
}

function describeStep({ kind, input, isRefused, outcome }: Step): string {
  const result = isRefused ? 'not permitted, as the turn was cut off' : describe('with the outcome', outcome ?? {});
  return `${describe(kind, input)}: ${result}`;
}
