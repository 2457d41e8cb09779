import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatCost } from '../../cost.js';
import { formatTime } from '../../format.js';
import type { Point } from '../protocol.js';
import { compact } from './parts.js';

type Reading = readonly [figure: number, text: string];

interface ChartsProps {
  readonly points: readonly Point[];
  onPick(stepId: string): void;
}

/** Model calls are spaced evenly, so that a long pause does not squeeze the work into a corner. */
export function Charts({ points, onPick }: ChartsProps): VNode | null {
  const [cursor, setCursor] = useState<number>();
  const last = points.at(-1);
  if (!last || points.length < 2 || last.usage.totalTokens + last.usage.costUsd === 0) return null;
  const shared = { points, onPick, cursor, setCursor };
  const cost = ({ usage }: Point): Reading => [usage.costUsd, formatCost(usage)];
  const tokens = (count: number): Reading => [count, `${compact(count)} tokens`];
  const prompt = ({ promptTokens }: Point): Reading =>
    promptTokens === undefined ? [0, 'not reported'] : tokens(promptTokens);
  return (
    <section class="card charts" aria-label="Charts">
      {last.usage.costUsd > 0 ? (
        <Chart {...shared} title="Cost so far" read={cost} />
      ) : (
        <Chart {...shared} title="Tokens so far" read={({ usage }) => tokens(usage.totalTokens)} />
      )}
      {points.some(({ promptTokens }) => promptTokens) && <Chart {...shared} title="Prompt size" read={prompt} />}
      <p class="axis">
        {[points[0], points[points.length >> 1], last].map((point) => (
          <span>{timeOf(point, points)}</span>
        ))}
      </p>
    </section>
  );
}

/** With the day, if the points span more than 24 hours, and with the seconds if they span less than one. */
function timeOf(point: Point | undefined, points: readonly Point[]): string {
  if (point?.at === undefined) return '';
  const hours = ((points.at(-1)?.at ?? 0) - (points[0]?.at ?? 0)) / 3_600_000;
  return formatTime(point.at).slice(hours > 24 ? 5 : 11, hours < 1 ? 19 : 16);
}

interface ChartProps extends ChartsProps {
  readonly title: string;
  readonly cursor: number | undefined;
  setCursor(index: number | undefined): void;
  read(point: Point): Reading;
}

function Chart({ title, points, cursor, setCursor, read, onPick }: ChartProps): VNode {
  const end = points.length - 1;
  const readings = points.map(read);
  const figures = readings.map(([figure]) => figure);
  const peak = Math.max(...figures);
  const line = figures.map((figure, index) => `${index},${100 - (figure / (peak || 1)) * 100}`).join(' ');
  const within = (index: number): number => Math.max(0, Math.min(end, Math.round(index)));
  const index = within(cursor ?? end);
  const reading = readings[index]?.[1];
  const pick = (picked: number): void => onPick(points[picked]?.id ?? '');

  function indexAt({ clientX, currentTarget }: MouseEvent): number {
    const { left, width } = (currentTarget as HTMLElement).getBoundingClientRect();
    return within(((clientX - left) / width) * end);
  }
  function onKeyDown(event: KeyboardEvent): void {
    const to = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: end }[event.key];
    if (event.key === 'Enter') pick(index);
    if (to === undefined) return;
    event.preventDefault();
    setCursor(within(to));
  }
  return (
    <figure>
      <figcaption>
        {title}
        <span>
          {cursor === undefined
            ? figures[end] !== peak && `peak ${compact(peak)}, last`
            : timeOf(points[index], points)}
        </span>
        <b>{reading}</b>
      </figcaption>
      <div
        role="slider"
        tabIndex={0}
        title="Click to see this step"
        aria-label={title}
        aria-valuemin={0}
        aria-valuemax={end}
        aria-valuenow={index}
        aria-valuetext={`${reading} at ${timeOf(points[index], points)}`}
        onPointerMove={(event) => setCursor(indexAt(event))}
        onPointerLeave={() => setCursor(undefined)}
        onBlur={() => setCursor(undefined)}
        onClick={(event) => pick(indexAt(event))}
        onKeyDown={onKeyDown}
      >
        <svg viewBox={`0 0 ${end} 100`} preserveAspectRatio="none" aria-hidden="true">
          <polygon points={`0,100 ${line} ${end},100`} />
          <polyline points={line} />
          {cursor !== undefined && <line x1={index} x2={index} y1="0" y2="100" />}
        </svg>
      </div>
    </figure>
  );
}
