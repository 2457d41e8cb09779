import type { Ending } from '../journal/ending.js';
import type { NoteSource } from '../journal/entry.js';
import type { Answer } from '../journal/run-state.js';
import { isFailedCall } from '../model/failed-call.js';
import type { Stop } from '../stop/monitor.js';
import { describeError } from '../support/errors.js';
import { describeIssues } from '../support/options.js';
import { clip, isBlank } from '../support/text.js';
import type { Validation } from '../tool/schema.js';
import type { ActiveRun } from './active-run.js';
import type { HookStop } from './hook-types.js';
import { isStop, recordStop } from './hooks.js';
import type { LoopConfig } from './options.js';
import { goesOnForSteering } from './posts.js';
import { completed, failed, type Outcome, stopped } from './result.js';
import { tell } from './tell.js';

const MAX_EMPTY_NUDGES = 1;
const MAX_CUT_OFF_NUDGES = 2;
const MAX_FAILED_CALL_NUDGES = 2;

/** Accepts a reply without calls as the final answer, or tells the model what is wrong with it. */
export async function checkAnswer(run: ActiveRun, answer: Answer): Promise<Outcome | undefined> {
  const { config, state } = run;
  const correct = (source: NoteSource, limit: number, text: string): boolean => {
    const allowed = (state.run.corrections?.[source] ?? 0) < limit;
    if (allowed) tell(run, source, clip(text, config.maxResultChars));
    return allowed;
  };

  if (answer.finish === 'refusal') return failed('refused', new Error(`The model refused. ${answer.text}`.trim()));
  if (await goesOnForSteering(run)) return undefined;
  if (answer.finish === 'length') {
    const text = 'Your reply was cut off by the token limit. Give the whole answer again, more briefly.';
    if (correct('cut-off', MAX_CUT_OFF_NUDGES, text)) return undefined;
    return failed('model_error', new Error("The model's replies keep being cut off by its output token limit"));
  }
  if (answer.empty && !config.allowEmptyReply) {
    if (correct('empty', MAX_EMPTY_NUDGES, 'Your reply was empty. Go on with the task, or give your answer.'))
      return undefined;
    return failed('empty_reply', new Error('The model gave an empty reply, and another after a nudge'));
  }

  const parsed = await parseAnswer(run, answer.text);
  if (!answer.fromTool && (parsed.issues || !config.output) && isFailedCall(answer, [...config.tools.keys()])) {
    const text = 'Your tool call could not be read, so nothing was run. Make the call again, or give your answer.';
    if (correct('failed-call', MAX_FAILED_CALL_NUDGES, text)) return undefined;
    return failed('model_error', new Error("The model's tool calls keep arriving as text, or not at all"));
  }
  if (parsed.issues) {
    const problem = describeIssues(parsed.issues);
    const text = `Your answer does not fit the schema: ${problem}\nGive it again, as JSON alone.`;
    if (correct('output', config.maxCorrections, text)) return undefined;
    return failed('invalid_output', new Error(`The final answer does not fit the output schema: ${problem}`));
  }
  for (const verify of config.verifiers) {
    const objection = await objectionOf(run, verify, parsed.value).catch((error: unknown) => {
      run.scope.throwIfAborted();
      return describeError(error);
    });
    if (isStop(objection)) return void recordStop(run, 'verify', objection);
    if (objection) return void correct('verify', Infinity, `Your answer was not accepted: ${objection}`);
  }

  // What was posted while the model answered is part of this run too.
  if (run.durable) await run.scope.race(run.journal.poll());
  if (await goesOnForSteering(run)) return undefined;
  run.open = false;
  return completed(parsed.value);
}

/**
 * A wrap-up answer cannot be sent back, but a guardrail may stop it. It is also withheld if it cannot be checked: it does
 * not fit `output`, a check throws, or the run is interrupted first.
 */
export async function checkWrapUp(run: ActiveRun, { reason, detail }: Stop, outcome: Outcome): Promise<Outcome> {
  const { config, state } = run;
  if (config.verifiers.length > 0 && !state.run.halt) {
    const unchecked = { stop: reason, detail };
    const stop = await stopOfWrapUp(run, unchecked).catch(() => unchecked);
    if (stop) recordStop(run, 'verify', stop);
    run.scope.throwIfAborted();
  }
  return state.run.halt ? stopped(state.run.halt) : outcome;
}

async function stopOfWrapUp(run: ActiveRun, unchecked: HookStop): Promise<HookStop | undefined> {
  const parsed = await parseAnswer(run, run.state.run.text);
  if (parsed.issues) return unchecked;
  for (const verify of run.config.verifiers) {
    const objection = await objectionOf(run, verify, parsed.value);
    if (isStop(objection)) return objection;
  }
  return undefined;
}

/** What it takes to read a run's answer, with or without a loop. */
type AnswerReader = Pick<ActiveRun, 'state' | 'scope'> & { readonly config: Pick<LoopConfig, 'output'> };

/** The outcome of a run whose ending is stored. Rejects only if the scope aborts. */
export async function recordedOutcome(run: AnswerReader, ending: Ending): Promise<Outcome> {
  if (ending.status !== 'completed') return { ending };
  const parsed = await parseAnswer(run, run.state.run.text);
  return parsed.issues ? failed('invalid_output', describeIssues(parsed.issues)) : completed(parsed.value);
}

/** The value of a final answer: its text, or what the `output` schema makes of it. */
async function parseAnswer(run: AnswerReader, text: string): Promise<Validation<unknown>> {
  const { output } = run.config;
  if (!output) return { value: text };
  try {
    const json = text.trim().replace(/^```(?:json)?([\s\S]*)```$/i, '$1');
    return await run.scope.race(output.validate(JSON.parse(json)));
  } catch (error) {
    run.scope.throwIfAborted();
    return { issues: [{ message: describeError(error) }] };
  }
}

/** The host's objection to an answer, if it has one. Rejects if `verify` throws. */
async function objectionOf(
  run: ActiveRun,
  verify: LoopConfig['verifiers'][number],
  output: unknown,
): Promise<string | HookStop | undefined> {
  await run.journal.save(); // a check can be slow, and a crash during it must not cost the reply
  const verdict = await run.scope.race(verify(output, run.view()));
  if (isStop(verdict)) return verdict;
  if (verdict === true || verdict === undefined) return undefined;
  return typeof verdict === 'string' && !isBlank(verdict) ? verdict : 'the task is not done yet.';
}
