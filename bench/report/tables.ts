import { runsAtOnce } from '../experiments.ts';
import { COLD_HEAD, coldRows, SCALE_HEAD, scaleRows } from './long-sessions.ts';
import { figure, type Results } from './results.ts';
import { type Comparison, cutNote, growth, otherPaths, rateLimited, rounded, targets, times, verdict } from './rows.ts';

const NAMES: Record<string, string> = {
  loopwright: 'loopwright',
  bare: 'A bare loop',
  pi: 'pi',
  'ai-sdk': 'AI SDK',
  'openai-agents': 'OpenAI Agents',
  langgraph: 'LangGraph',
  mastra: 'Mastra',
};

/** Markdown, padded so that it also reads in a terminal. Without rows it is empty. */
export function table(head: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const widths = head.map((title, column) => Math.max(3, title.length, ...rows.map((row) => row[column]?.length ?? 0)));
  const line = (cells: string[]): string =>
    `| ${widths.map((width, column) => cells[column]?.padEnd(width)).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}

const COMPARISON_HEAD = ['Work', 'loopwright', 'Beside', 'Theirs', 'Theirs ÷ ours'];

function comparisonCells({ work, peer, unit, ours, theirs }: Comparison): string[] {
  return [work, `${rounded(ours)} ${unit}`, peer, `${rounded(theirs)} ${unit}`, times(theirs / ours)];
}

function targetsTable(results: Results): string {
  const rows = targets(results).map((row) => {
    const { ours, theirs, target = 1 } = row;
    return [...comparisonCells(row), times(target), verdict(theirs >= target * ours)];
  });
  return table([...COMPARISON_HEAD, 'Target', 'Result'], rows);
}

function peersTable(results: Results): string {
  const rows = Object.entries(NAMES).map(([subject, name]) => {
    const at = (scenario: string, size: number, key?: string): number =>
      figure(results, `${scenario} ${subject} ${size}`, key);
    const step = (size: number): string => rounded(at('steps', size)) + cutNote(results, subject, size);
    const runs = runsAtOnce(subject);
    const others = [
      at('deltas', 10_000),
      at('concurrent', runs),
      at('heap', runs, 'heapKB'),
      at('import', 1, 'wallMs'),
      at('install', 1, 'installedMB'),
    ];
    return [name, step(10), step(100), step(1000), ...others.map(rounded)];
  });
  const head = [
    'Library',
    'µs a step, 10 steps',
    '100 steps',
    '1,000 steps',
    'µs a delta',
    'µs a run, at once',
    'KB a run',
    'Import, ms',
    'Installed, MB',
  ];
  return table(
    head,
    rows.filter(([, ...cells]) => cells.some(Boolean)),
  );
}

function growthTable(results: Results): string {
  const rows = growth(results).map(({ work, unit, small, large, limit }) => [
    work,
    unit,
    rounded(small),
    rounded(large),
    times(large / small),
    times(limit),
    verdict(large <= limit * small),
  ]);
  return table(['Work', 'Unit', 'Small', 'Large', 'Large ÷ small', 'At most', 'Result'], rows);
}

function rateLimitTable(results: Results): string {
  const rows = rateLimited(results).map(({ limit, seconds, leastSeconds, requestsEach, isMet }) => [
    limit,
    ...[seconds, leastSeconds, requestsEach].map(rounded),
    verdict(isMet),
  ]);
  return table(['Limit', 'Seconds', 'Least possible', 'Requests a session', 'Result'], rows);
}

/** Each part of the report, under the name of its markers in docs/reference/benchmarks.md. */
export function tables(results: Results): Record<string, string> {
  const { date, node, hardware, load } = results;
  return {
    machine: `Measured on ${date} with Node ${node}, on ${hardware}. The load average before the run was ${load.toFixed(1)}.`,
    targets: targetsTable(results),
    peers: peersTable(results),
    paths: table(COMPARISON_HEAD, otherPaths(results).map(comparisonCells)),
    growth: growthTable(results),
    cold: table(COLD_HEAD, coldRows(results)),
    scale: table(SCALE_HEAD, scaleRows(results)),
    'rate-limit': rateLimitTable(results),
  };
}
