import {
  describeError,
  type JsonObject,
  type LoopEvent,
  type PendingCall,
  type RunResult,
  type SessionStatus,
  type TriggerEvent,
} from '../../index.js';
import { asText } from '../../support/json.js';
import { formatCost } from '../cost.js';
import { brief, counted, formatTime, fromNow } from '../format.js';
import type { OpenedStore } from '../open-store.js';
import { commandLine } from '../shell.js';
import { type Style, type Terminal, visible } from '../terminal.js';

const LINE_CHARS = 200;
const PROBLEM_CHARS = 500;
const OUTPUT_LINES = 10;

/** Prints what the agent does. All of its text passes through `brief`. */
export class Progress {
  readonly #terminal: Terminal;
  readonly #store: OpenedStore;
  readonly #isJson: boolean;
  /** The kinds of call that may run unasked without a warning. */
  readonly #expected: Set<string>;

  constructor(terminal: Terminal, store: OpenedStore, allow: readonly string[], isJson: boolean) {
    this.#terminal = terminal;
    this.#store = store;
    this.#isJson = isJson;
    this.#expected = new Set(['read', 'search', 'think', 'other', ...allow]);
  }

  /** With `--json`, standard output is kept for the result. */
  say(line: string, style?: Style): void {
    if (this.#isJson) this.#terminal.note(line);
    else this.#terminal.print(this.#terminal.paint(style, line));
  }

  readonly onLoopEvent = (event: LoopEvent): void => {
    if (event.type === 'start' && event.resumed) this.say('  Carrying on with the round', 'dim');
    else if (event.type === 'think' && event.text.trim()) this.say(`  ${brief(event.text, LINE_CHARS)}`);
    else if (event.type === 'act') this.#onCall(event.name, event.input);
    else if (event.type === 'observe' && event.status !== 'ok')
      this.say(`    ${event.status}: ${brief(asText(event.output), LINE_CHARS)}`, 'yellow');
    else if (event.type === 'nudge' && event.source === 'condition')
      this.say(`  Told the agent: ${brief(event.text, LINE_CHARS)}`, 'yellow');
    else if (event.type === 'end') this.#onEnd(event.result);
  };

  readonly onTriggerEvent = (event: TriggerEvent): void => {
    if (event.type === 'trigger-error' || event.type === 'send-error')
      this.#terminal.warn(brief(describeError(event.error), PROBLEM_CHARS));
    else if (event.type === 'countdown-started') this.#showTime(event.dueAt);
  };

  /** Shows what an earlier start left the session waiting for. */
  showWaits(status: SessionStatus | undefined): void {
    if (!status) return;
    const { sessionId, ending, pending } = status;
    if (ending && 'resumeAt' in ending && ending.resumeAt) this.#showTime(ending.resumeAt);
    this.#showPending(sessionId, pending);
  }

  showFailedCheck(output: string): void {
    this.say('  A check failed:', 'red');
    this.#showLastLines(output);
  }

  #showTime(dueAt: number): void {
    if (dueAt > Date.now()) this.say(`Going on at ${formatTime(dueAt)} (${fromNow(dueAt)})`, 'yellow');
  }

  #showPending(sessionId: string, pending: readonly PendingCall[]): void {
    for (const { callId, name, input } of pending) {
      const whole = JSON.stringify(input);
      const shown = brief(whole, PROBLEM_CHARS);
      this.say(`  The agent asks to ${brief(name, 40)}: ${shown}`, 'yellow');
      if (shown !== visible(whole))
        this.say(
          `  That is not all of it. Before you approve, see: ${commandLine(this.#store, 'show', sessionId)}`,
          'yellow',
        );
      for (const verb of ['approve', 'deny']) this.say(`    ${commandLine(this.#store, verb, sessionId, callId)}`);
    }
  }

  #onCall(kind: string, input: JsonObject): void {
    this.say(`  ${brief(kind, 40)}: ${brief(asText(input.title ?? input), LINE_CHARS)}`, 'dim');
    if (input.asks || this.#expected.has(kind)) return;
    this.#expected.add(kind);
    this.#terminal.warn(
      `The agent did not ask before that "${brief(kind, 40)}" call, so --allow has no say in it. Set the agent itself to ask`,
    );
  }

  #onEnd(result: RunResult<unknown>): void {
    const figures = `${counted(result.iterations, 'step')}, ${formatCost(result.usage)}`;
    if (result.status === 'completed') this.say(`  The round is over (${figures})`, 'green');
    else if (result.status === 'stopped')
      this.say(`  The round was cancelled as ${brief(result.reason, 80)} (${figures})`, 'yellow');
    else if (result.reason === 'approval') this.#showPending(result.sessionId, result.pending);
    else if (result.reason === 'rate_limited') this.say('  The agent has reached a usage limit', 'yellow');
    else if (result.reason === 'outage')
      this.say(`  The agent's provider seems to be down: ${brief(result.message, PROBLEM_CHARS)}`, 'yellow');
    else if (result.status === 'failed') {
      this.say(`  The round failed: ${brief(describeError(result.error), PROBLEM_CHARS)}`, 'red');
      this.#showLastLines(String(Object(result.error).stderr ?? ''));
    }
  }

  #showLastLines(output: string): void {
    const lines = output.split('\n').filter((line) => line.trim());
    for (const line of lines.slice(-OUTPUT_LINES)) this.say(`    | ${brief(line, LINE_CHARS)}`, 'dim');
  }
}
