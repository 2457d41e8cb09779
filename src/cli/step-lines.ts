import { formatCost } from './cost.js';
import { counted, formatDuration, formatTokens, STATE_STYLES } from './format.js';
import { shellWord } from './shell.js';
import type { Style } from './terminal.js';
import type { CallItem, Item, Mark, RunItem } from './timeline.js';

/** A line of a printed timeline. Its parts may all hold stored text. */
export interface StepLine {
  readonly indent: number;
  readonly label: string;
  readonly style: Style | undefined;
  readonly text: string;
  /** Figures, which follow the label in brackets. */
  readonly facts: readonly (string | false | undefined)[];
}

const MARK_STYLES: Partial<Record<Mark, Style>> = { crash: 'red', usage: 'dim', resume: 'dim', post: 'cyan' };

/** The line for an item that has just been added to `run`. */
export function lineOf(item: Item, run: RunItem | undefined): StepLine {
  const { text } = item;
  switch (item.kind) {
    case 'run': {
      const label = item.round ? `Round ${item.round}` : `Run ${item.number ?? ''}`.trim();
      return { indent: 0, label, style: 'bold', text, facts: [item.agent, filesIn(item)] };
    }
    case 'iteration': {
      const facts = [formatDuration(item.durationMs), formatTokens(item.usage), formatCost(item.usage), filesIn(item)];
      return { indent: 1, label: `#${item.number}`, style: 'bold', text, facts };
    }
    case 'call':
      return { indent: 2, label: `→ ${item.label}`, style: 'cyan', text, facts: [] };
    case 'child':
      return { indent: 2, label: `subagent ${shellWord(item.sessionId)}`, style: 'dim', text: '', facts: [] };
    case 'mark': {
      const { mark, label, usage, parent } = item;
      if (run?.ending && (mark === 'end' || mark === 'wait')) {
        const facts = [counted(run.iterations, 'iteration'), formatDuration(run.durationMs), formatCost(run.usage)];
        return { indent: 1, label, style: STATE_STYLES[run.ending.status], text, facts };
      }
      return {
        indent: parent ? 1 : 0,
        label,
        style: MARK_STYLES[mark] ?? 'yellow',
        text,
        facts: [usage && formatCost(usage)],
      };
    }
  }
}

export function resultLineOf(call: CallItem): StepLine {
  const { label, state, cause, durationMs, output = '' } = call;
  const style = state === 'ok' ? 'green' : state === 'error' || state === 'unknown' ? 'red' : 'yellow';
  const facts = [cause !== state && cause, durationMs !== undefined && formatDuration(durationMs), filesIn(call)];
  return { indent: 2, label: `← ${label} ${state}`, style, text: output, facts };
}

function filesIn({ files }: { readonly files: number }): string | false {
  return files > 0 && counted(files, 'file');
}
