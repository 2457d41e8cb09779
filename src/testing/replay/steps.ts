import type { RunFact } from '../../journal/entry.js';
import type { RunState } from '../../journal/run-state.js';
import { printable } from '../../support/text.js';
import { firstDifference, show } from '../difference.js';

/** One decision of the agent's, in words. */
export interface Step {
  readonly action: string;
  /** What the model is told. */
  readonly text?: string;
  /** Shown, but not compared. */
  readonly remark?: string;
}

/** The call whose step a fact is, if any. */
export function callIdOf(fact: RunFact): string | undefined {
  return fact.type !== 'note' && 'callId' in fact ? fact.callId : undefined;
}

/** Whether a fact matters only by what follows from it, so that a hook can be added or taken away without a difference. */
export function isUncompared(fact: RunFact): boolean {
  return fact.type === 'system' || (fact.type === 'hook' && (fact.stop ?? fact.text ?? fact.input) === undefined);
}

/** The decision that a fact records, in a run that has yet to fold it. */
export function stepOf(fact: RunFact, { calls }: RunState): Step {
  const part = 'callId' in fact ? calls?.find(({ part }) => part.id === fact.callId)?.part : undefined;
  const call = `${printable(part?.name ?? '')} ${show(part?.input)}`;
  switch (fact.type) {
    case 'intent':
      return { action: `runs ${call}` };
    case 'wait':
      return { action: `waits for the result of ${call}` };
    case 'approval':
      return { action: `${fact.state === 'asked' ? 'asks for' : 'is given'} approval of ${call}` };
    case 'result':
      return { action: `does not run ${call}, and reports ${fact.status}`, remark: show(fact.output) };
    case 'hook':
      if (fact.stop) return { action: `is stopped by ${fact.hook} (${printable(fact.stop.reason)})` };
      if (fact.input) return { action: `changes the input of ${call} to`, text: JSON.stringify(fact.input) };
      return { action: "rewrites the user's message to", text: fact.text ?? '' };
    case 'handoff':
      return { action: `hands off with ${call}` };
    case 'deliver':
      return { action: "passes on the user's message" };
    case 'note':
      return { action: 'tells the model', text: fact.text };
    case 'wrap-up':
      return { action: `wraps up (${printable(fact.reason)}), telling the model`, text: fact.text };
    case 'no-summary':
      return { action: 'gets no summary' };
    case 'compaction':
      if (fact.resultChars) return { action: `shortens the results in the first ${fact.keepFrom} messages` };
      return { action: `compacts the first ${fact.keepFrom} messages into`, text: fact.text };
    case 'end': {
      const { ending } = fact;
      // What it waits for follows from its calls, or is up to a subagent.
      if (ending.status === 'paused') return { action: 'ends as paused', remark: ending.reason };
      const why = ending.status === 'stopped' ? ending.detail : ending.status === 'failed' ? ending.message : '';
      return { action: `ends as ${ending.status} (${printable(ending.reason)})`, remark: printable(why) };
    }
    default:
      return { action: 'asks the model' };
  }
}

export function isSameStep(one: Step, other: Step): boolean {
  return one.action === other.action && one.text === other.text;
}

/** Two steps that differ, each as a line. Two texts are shown from where they part. */
export function describeBoth(was: Step, is: Step): { recorded: string; now: string } {
  const texts = was.text && is.text ? firstDifference(was.text, is.text) : undefined;
  return { recorded: words(was, texts?.expected), now: words(is, texts?.actual) };
}

function words({ action, text, remark }: Step, shown: string | undefined = text && show(text)): string {
  return [action, shown || remark].filter(Boolean).join(': ');
}
