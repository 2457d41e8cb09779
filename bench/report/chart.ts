import { type Comparison, times } from './rows.ts';

const WIDTH = 720;
const ROW = 24;
const TOP = 64;
const PEER_X = 212;
const PLOT_LEFT = 300;
const PLOT_RIGHT = 630;
const TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100];

/** It paints its own background, so it stays legible on a page whose theme is not the system's. */
const STYLE = `
svg { --paper: #ffffff; --ink: #1f2328; --faint: #59636e; --grid: #d1d9e0; --met: #0969da; --missed: #d4760a }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --grid: #3d444d; --met: #4493f8; --missed: #e3a13b }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink); dominant-baseline: central }
.faint { fill: var(--faint) }`;

/** A bar for each target, from 1× on a logarithmic axis, with a mark at the target. */
export function chart(rows: readonly Comparison[]): string {
  const ratios = rows.flatMap(({ ours, theirs, target = 1 }) => [theirs / ours, target]);
  const least = Math.min(1, ...ratios) / 1.15;
  const most = Math.max(...ratios) * 1.1;
  const x = (ratio: number): number =>
    Math.round(PLOT_LEFT + ((PLOT_RIGHT - PLOT_LEFT) * Math.log(ratio / least)) / Math.log(most / least));
  const bottom = TOP + rows.length * ROW;
  const height = bottom + 32;

  const grid = TICKS.filter((tick) => tick >= least && tick <= most).flatMap((tick) => [
    `<path d="M${x(tick)} ${TOP}V${bottom}" stroke="var(--${tick === 1 ? 'faint' : 'grid'})"/>`,
    `<text class="faint" x="${x(tick)}" y="${bottom + 14}" text-anchor="middle">${times(tick)}</text>`,
  ]);
  const bars = rows.flatMap(({ work, peer, ours, theirs, target = 1 }, index) => {
    const y = TOP + (index + 0.5) * ROW;
    const ratio = theirs / ours;
    return [
      `<text x="16" y="${y}">${work}</text>`,
      `<text class="faint" x="${PEER_X}" y="${y}">${peer}</text>`,
      `<path d="M${x(1)} ${y}H${x(ratio)}" stroke="var(--${ratio >= target ? 'met' : 'missed'})" stroke-width="12"/>`,
      `<path d="M${x(target)} ${y - 9}v18" stroke="var(--ink)" stroke-width="2"/>`,
      `<text x="${WIDTH - 16}" y="${y}" text-anchor="end">${times(ratio)}</text>`,
    ];
  });
  const title = "The peer's cost divided by loopwright's";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" height="${height}" role="img">`,
    `<title>${title}</title>`,
    `<style>${STYLE}\n</style>`,
    `<rect width="${WIDTH}" height="${height}" rx="6" fill="var(--paper)"/>`,
    `<text x="16" y="22" style="font-weight: 600; font-size: 15px">${title}</text>`,
    '<text class="faint" x="16" y="44">Further right is better. The upright mark is the target; an orange bar misses it. Logarithmic scale.</text>',
    ...grid,
    ...bars,
    '</svg>\n',
  ].join('\n');
}
