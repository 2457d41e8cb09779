import { GUARDED } from '../experiments.ts';
// The ratios that are reported. A row whose jobs were not run is left out.
import { figure, type Results } from './results.ts';

/** Our cost beside another's. */
export interface Comparison {
  readonly work: string;
  readonly peer: string;
  readonly unit: string;
  readonly ours: number;
  readonly theirs: number;
  /** The least that `theirs / ours` should be. */
  readonly target?: number;
}

/** A cost for each unit of work, when there is little work and when there is much. */
export interface Growth {
  readonly work: string;
  readonly unit: string;
  readonly small: number;
  readonly large: number;
  /** The most that `large / small` may be, to count as flat. */
  readonly limit: number;
}

const FLAT_CPU = 1.5;
const FLAT_HEAP = 1.1;

export function targets(results: Results): Comparison[] {
  const at = (job: string, name?: string): number => figure(results, job, name);
  /** `job` has a `*` in place of the subject. */
  const beside = (rival: string, job: string, name?: string): { ours: number; theirs: number } => ({
    ours: at(job.replace('*', 'loopwright'), name),
    theirs: at(job.replace('*', rival), name),
  });
  const file = (name: string): { ours: number; theirs: number } => ({
    ours: at('durable loopwright:file 100', name),
    theirs: at('durable pi:durable 100', name),
  });
  const aboveBare = (subject: string): number => at(`heap ${subject} 1000`, 'heapKB') - at('heap bare 1000', 'heapKB');
  const pi = { peer: 'pi', unit: 'µs', target: 2 };
  const aiSdk = { peer: 'AI SDK', unit: 'ms', target: 2 };
  const rows: Comparison[] = [
    ...[10, 100, 1000].map((size) => ({
      ...pi,
      target: 3,
      work: `CPU a step, ${size.toLocaleString('en')} steps`,
      ...beside('pi', `steps * ${size}`),
    })),
    { ...pi, work: 'CPU a streamed delta', ...beside('pi', 'deltas * 10000') },
    { ...pi, work: 'CPU a run, 1,000 at once', ...beside('pi', 'concurrent * 1000') },
    { ...pi, work: 'Heap a live run, above bare', unit: 'KB', ours: aboveBare('loopwright'), theirs: aboveBare('pi') },
    { work: 'File store, synced: a step', peer: 'pi-durable', unit: 'µs', target: 10, ...file('wallUs') },
    { work: 'File store: bytes', peer: 'pi-durable', unit: 'KB', target: 2, ...file('storedKB') },
    ...['NORMAL', 'FULL'].map((mode) => ({
      work: `SQLite, ${mode}: a step`,
      peer: 'LangGraph',
      unit: 'µs',
      target: 10,
      ...beside('langgraph', `durable *:sqlite-${mode} 100`, 'wallUs'),
    })),
    {
      work: 'SQLite, FULL: 200 runs at once',
      peer: 'LangGraph',
      unit: 'µs',
      target: 10,
      ...beside('langgraph', 'durable-at-once *:sqlite-FULL 200', 'wallUs'),
    },
    ...Object.entries({ cut: 'compacted', whole: 'uncompacted' }).flatMap(([prompt, kind]) =>
      Object.entries({ langgraph: 'LangGraph', pi: 'pi-durable' }).map(([rival, peer]) => ({
        work: `Cold message, ${kind}`,
        peer,
        unit: 'ms',
        target: 10,
        ...beside(rival, `cold-message *:${prompt} 10000`, 'cpuMs'),
      })),
    ),
    { ...aiSdk, work: 'Import', ...beside('ai-sdk', 'import * 1', 'wallMs') },
    { ...aiSdk, work: 'Import, with zod', ...beside('ai-sdk', 'import-with-zod * 1', 'wallMs') },
    { ...aiSdk, work: 'Installed size', unit: 'MB', ...beside('ai-sdk', 'install * 1', 'installedMB') },
    {
      work: 'Browser bundle, gzipped',
      peer: 'Our limit',
      unit: 'KB',
      target: 1,
      theirs: 60,
      ours: at('bundle loopwright 1', 'gzippedKB'),
    },
  ];
  return rows.filter(({ ours, theirs }) => !Number.isNaN(ours + theirs));
}

/** Says where a run of `size` steps was cut short, if it was. */
export function cutNote(results: Results, subject: string, size: number): string {
  const reached = figure(results, `steps ${subject} ${size}`, 'steps');
  return reached < size ? ` (cut at ${Math.round(reached)})` : '';
}

export function otherPaths(results: Results): Comparison[] {
  type Row = [work: string, ours: number, peer: string, theirs: number];
  const at = (job: string, name?: string): number => figure(results, job, name);
  const steps = (size: number): Row => [
    `\`aiSdkModel\`: a step, ${size.toLocaleString('en')} steps`,
    at(`steps loopwright:ai-sdk ${size}`),
    `\`streamText\`${cutNote(results, 'ai-sdk:stream', size)}`,
    at(`steps ai-sdk:stream ${size}`),
  ];
  const rows: Row[] = [
    steps(100),
    steps(1000),
    ['`aiSdkModel`: a delta', at('deltas loopwright:ai-sdk 10000'), '`streamText`', at('deltas ai-sdk 10000')],
    ['`for await`: a delta', at('deltas loopwright:for-await 10000'), '`streamText`', at('deltas ai-sdk 10000')],
    [
      'An object result of 100 KB: a KB',
      at('object-result loopwright 100'),
      'A JSON round trip',
      at('object-result loopwright 100', 'jsonUs'),
    ],
    ...Object.entries(GUARDED).flatMap(([host, name]) =>
      [10, 100].map((size): Row => {
        const job = `guard-in-host loopwright:${host} ${size}`;
        return [`${name} with a guard: a step, ${size} steps`, at(job), 'Without', at(job, 'hostUs')];
      }),
    ),
  ];
  return rows
    .map(([work, ours, peer, theirs]) => ({ work, ours, peer, theirs, unit: 'µs' }))
    .filter(({ ours, theirs }) => !Number.isNaN(ours + theirs));
}

export function growth(results: Results): Growth[] {
  /** `work` has a `*` in place of the two sizes. */
  const tenfold = (work: string, unit: string, job: string, size: number, name?: string): Growth => ({
    work: work.replace('*', `${size.toLocaleString('en')} and ${(size * 10).toLocaleString('en')}`),
    unit: `µs a ${unit}`,
    small: figure(results, `${job} ${size}`, name),
    large: figure(results, `${job} ${size * 10}`, name),
    limit: FLAT_CPU,
  });
  const overTime = (work: string, unit: string, job: string): Growth => ({
    work,
    unit: `µs a ${unit}`,
    small: figure(results, job, 'earlyUs'),
    large: figure(results, job, 'lateUs'),
    limit: FLAT_CPU,
  });
  const heap = (work: string, job: string): Growth => ({
    work,
    unit: 'MB of heap',
    small: figure(results, job, 'earlyMB'),
    large: figure(results, job, 'lateMB'),
    limit: FLAT_HEAP,
  });
  const rows = [
    overTime('Step 100 and step 10,000 of a run', 'step', 'late-step loopwright 10000'),
    overTime('Message 10 and message 1,000, with compaction', 'message', 'late-message loopwright 1000'),
    tenfold('`aiSdkModel`, * steps', 'step', 'steps loopwright:ai-sdk', 100),
    tenfold('`aiSdkModel`, * deltas', 'delta', 'deltas loopwright:ai-sdk', 10_000),
    tenfold('`for await`, * deltas', 'delta', 'deltas loopwright:for-await', 10_000),
    tenfold('Object results of * KB', 'KB', 'object-result loopwright', 100),
    tenfold('* calls in one reply', 'call', 'many-calls loopwright', 50),
    tenfold('Resuming * steps', 'step', 'resume loopwright', 1000),
    ...Object.entries({ file: 'files', sqlite: 'SQLite' }).flatMap(([variant, place]) => [
      tenfold(`Listing * sessions, in ${place}`, 'session', `list loopwright:${variant}`, 1000, 'listUs'),
      tenfold(`\`unfinished()\` among *, in ${place}`, 'session', `list loopwright:${variant}`, 1000, 'unfinishedUs'),
    ]),
    tenfold('A trigger arms * sessions', 'session', 'trigger loopwright', 1000, 'armUs'),
    tenfold('A trigger restarts with * sessions', 'session', 'trigger loopwright', 1000, 'restartUs'),
    tenfold('`scriptedModel`, * steps', 'step', 'testing loopwright', 100),
    tenfold('`mcpTools`, listing * tools', 'tool', 'mcp-list loopwright', 100),
    tenfold('`mcpTools`, * steps', 'step', 'steps loopwright:mcp', 100),
    tenfold('`otelListener`, * steps', 'step', 'steps loopwright:otel', 100),
    tenfold('`workspace.review()`, * tasks', 'task', 'workspace loopwright', 100),
    tenfold('`createGuard`, * steps', 'step', 'guard loopwright', 100),
    tenfold('`loadLoopConfig`, * conditions', 'condition', 'config loopwright', 10),
    tenfold('The OpenClaw plugin, * sessions', 'reply', 'plugin loopwright', 1000),
    heap('After 10,000 and 100,000 unnamed runs', 'memory-runs loopwright 100000'),
    heap('After 10,000 and 100,000 sessions in files', 'memory-runs loopwright:file 100000'),
    heap('After 1,000 and 10,000 trigger rounds', 'memory-rounds loopwright 10000'),
  ];
  return rows.filter(({ small, large }) => !Number.isNaN(small + large));
}

/** How a batch of sessions did on one rate-limited model. */
export interface RateLimited {
  readonly limit: string;
  readonly seconds: number;
  readonly leastSeconds: number;
  readonly requestsEach: number;
  readonly isMet: boolean;
}

export function rateLimited(results: Results): RateLimited[] {
  const limits = { bucket: 'A token bucket', fixed: 'A fixed window', sliding: 'A sliding window' };
  const rows = Object.entries(limits).map(([variant, limit]) => {
    const at = (name: string): number => figure(results, `rate-limit loopwright:${variant} 500`, name);
    const [seconds, leastSeconds, requestsEach] = [at('wallMs') / 1000, at('leastMs') / 1000, at('requestsEach')];
    return { limit, seconds, leastSeconds, requestsEach, isMet: seconds <= 2 * leastSeconds && requestsEach <= 2.4 };
  });
  return rows.filter(({ seconds }) => !Number.isNaN(seconds));
}

/** Three significant digits, or nothing for a figure that was not measured. */
export function rounded(value: number): string {
  return Number.isNaN(value) ? '' : value.toLocaleString('en', { maximumSignificantDigits: 3 });
}

export function times(ratio: number): string {
  return `${rounded(ratio)}×`;
}

export function verdict(isMet: boolean): string {
  return isMet ? 'met' : '**missed**';
}
