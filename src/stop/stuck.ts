import { canonicalJson } from '../support/json.js';
import { type StopCondition, stopCondition } from './condition.js';

const NUDGE_AT = 3;
const STOP_AT = 4;

/** Nudges, then stops, a model that makes the same calls and gets the same results, iteration after iteration. */
export function stuck(): StopCondition<'stuck'> {
  return stopCondition('stuck', {
    initial: () => ({ key: '', names: '', repeats: 0 }),
    step: (state, iteration) => {
      const calls = iteration.calls.filter((call) => !call.polling);
      if (calls.length === 0) return state;
      const key = canonicalJson(calls.map(({ name, input, output }) => [name, input, output]));
      const repeats = key === state.key && !iteration.afterUser ? state.repeats + 1 : 1;
      return { key, names: calls.map((call) => call.name).join(', '), repeats };
    },
    check: ({ names, repeats }) => {
      if (repeats >= STOP_AT) return `Repeated ${names} ${repeats} times with the same result`;
      return repeats === NUDGE_AT && { nudge: `Repeating ${names} gives the same result. Try something else.` };
    },
  });
}
