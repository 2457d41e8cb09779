// Other projects' rules, written afresh from their source. docs/reference/benchmarks.md gives the versions.
import { canonicalJson } from '../../src/support/json.js';
import type { RecordedCall, RecordedStep } from './runs.js';

/** Makes the judge of one run, which takes each finished step and says whether to stop. */
export type Detector = () => (step: RecordedStep) => boolean;

const asWritten = ({ name, input }: RecordedCall): string => `${name}\0${JSON.stringify(input)}`;
const inAnyOrder = ({ name, input }: RecordedCall): string => `${name}\0${canonicalJson(input)}`;

/** Whether the last `length` items repeat with this period. */
function periodic(items: readonly string[], length: number, period: number): boolean {
  const last = items.slice(-length);
  return last.length === length && last.every((item, index) => index < period || item === last[index - period]);
}

function stepCap(limit: number): Detector {
  return () => {
    let steps = 0;
    return () => ++steps >= limit;
  };
}

/** Since the user wrote: four equal actions with equal results or all failing, A-B three times, or three bare texts. */
function openHands(comparesThought: boolean): Detector {
  return () => {
    let seen: { action: string; pair: string; isError: boolean }[] = [];
    let bareTexts = 0;
    return ({ user, text = '', calls }) => {
      if (user) [seen, bareTexts] = [[], 0];
      bareTexts = calls.length > 0 ? 0 : bareTexts + 1;
      for (const [index, call] of calls.entries()) {
        const action = `${comparesThought && index === 0 ? text : ''}\0${inAnyOrder(call)}`;
        seen = [...seen.slice(-5), { action, pair: `${action}\0${call.output}`, isError: call.isError }];
      }
      const pairs = seen.map(({ pair }) => pair);
      const actions = seen.map(({ action }) => action);
      const failing = periodic(actions, 4, 1) && seen.slice(-4).every(({ isError }) => isError);
      return bareTexts >= 3 || failing || periodic(pairs, 4, 1) || periodic(pairs, 6, 2);
    };
  };
}

/** Since the user wrote: a cycle of calls of one of these lengths, `laps` times over, whatever the results. */
function callCycle(periods: readonly number[], laps: number): Detector {
  return () => {
    let seen: string[] = [];
    return ({ user, calls }) => {
      if (user) seen = [];
      return calls.some((call) => {
        seen.push(asWritten(call));
        return periods.some((period) => periodic(seen, laps * period, period));
      });
    };
  };
}

/** Within 30 calls, it blocks at 20 equal or alternating calls with unchanged results, and warns at 10 with any. */
function openClaw(stopsOnWarning: boolean): Detector {
  return () => {
    let seen: { key: string; output: string }[] = [];
    return ({ calls }) =>
      calls.some((call) => {
        const key = inAnyOrder(call);
        const same = seen.filter((earlier) => earlier.key === key);
        const streak = same.length - 1 - same.findLastIndex(({ output }) => output !== same.at(-1)?.output);
        const keys = [...seen.map((earlier) => earlier.key), key];
        const outputs = seen.map(({ output }) => output);
        const alternates = (length: number): boolean => periodic(keys, length, 2) && keys.at(-2) !== key;
        seen = [...seen.slice(-29), { key, output: call.output }];
        const blocks = streak >= 20 || (alternates(20) && periodic(outputs, 19, 2));
        return blocks || (stopsOnWarning && (same.length >= 10 || alternates(10)));
      });
  };
}

export const baselines: Readonly<Record<string, Detector>> = {
  OpenHands: openHands(true),
  'OpenHands, thought ignored': openHands(false),
  'Gemini CLI': callCycle([1, 2, 3, 4, 5], 5),
  'opencode, across steps': callCycle([1], 3),
  OpenClaw: openClaw(false),
  'OpenClaw, stopping at its warning': openClaw(true),
  'A cap of 10 steps': stepCap(10),
  'A cap of 50 steps': stepCap(50),
};
