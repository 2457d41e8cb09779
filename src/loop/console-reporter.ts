import * as z from 'zod/mini';
import { describeError } from '../support/errors.js';
import { asText } from '../support/json.js';
import { callback, checkOptions, count } from '../support/options.js';
import { printable } from '../support/text.js';
import type { LoopEvent } from './events.js';
import { explain } from './result.js';

/** Options of `consoleReporter`. */
export interface ReporterOptions {
  /** Takes each line. Default `console.log`. */
  readonly write?: ((line: string) => void) | undefined;
  /** How much of a reply, an input or a result is shown. Default 120. */
  readonly maxChars?: number | undefined;
}

/** Why a run ended often says what to do about it, so more of that is shown. */
const WHY_CHARS = 500;

const optionsSchema = z.strictObject({ write: z.optional(callback), maxChars: z.optional(count(1)) });

/** A listener that prints a live trace, one line an event: `loop.on('*', consoleReporter())`. */
export function consoleReporter(options: ReporterOptions = {}): (event: LoopEvent) => void {
  checkOptions('consoleReporter', optionsSchema, options);
  const { write = (line: string): void => console.log(line), maxChars = 120 } = options;
  const show = (text: string): string => printable(text, maxChars);

  const describe = (event: LoopEvent): string | undefined => {
    switch (event.type) {
      case 'start':
        return event.resumed ? `[Resume] ${show(event.sessionId)}` : undefined;
      case 'think': {
        const { inputTokens = '?', outputTokens = '?' } = event.usage;
        const said = event.text || `calls ${event.calls.map((call) => call.name).join(', ') || 'nothing'}`;
        return `[Think] #${event.iteration} ${show(said)} (${time(event)}, ${inputTokens} in + ${outputTokens} out tokens)`;
      }
      case 'act':
        return `[Act] ${show(event.name)} ${show(asText(event.input))}`;
      case 'observe':
        return `[Observe] ${show(event.name)} ${event.status}: ${show(asText(event.output))} (${time(event)})`;
      case 'retry':
        return `[Retry] ${show(event.call?.name ?? 'model')} in ${event.delayMs} ms: ${show(describeError(event.error))}`;
      case 'nudge':
        return `[Nudge] ${show(event.text)}`;
      case 'handoff':
        return `[Handoff] to ${show(event.to)}`;
      case 'hook-error':
        return `[Hook] ${event.hook} failed: ${show(describeError(event.error))}`;
      case 'compact':
        return `[Compact] ${event.before} messages to ${event.after}`;
      case 'end': {
        const { status, reason, iterations, usage } = event.result;
        const why = printable(
          [reason, explain(event.result)].filter(Boolean).join(': '),
          Math.max(maxChars, WHY_CHARS),
        );
        const counted = `${iterations} iteration${iterations === 1 ? '' : 's'}`;
        return `[Done] ${status}, ${why} (${counted}, ${time(event)}, ${usage.totalTokens} tokens)`;
      }
      default:
        return undefined;
    }
  };

  return (event) => {
    const line = describe(event);
    if (line) write(event.path ? `[${show(event.path.map(({ name }) => name).join(' > '))}] ${line}` : line);
  };
}

function time({ durationMs }: { readonly durationMs: number }): string {
  return durationMs < 1000 ? `${Math.round(durationMs)} ms` : `${(durationMs / 1000).toFixed(1)} s`;
}
