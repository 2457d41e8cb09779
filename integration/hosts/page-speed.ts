// Measures `loopwright ui` on large stores, from a server that has just started: `npx tsx integration/hosts/page-speed.ts`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { FileCheckpointStore } from '../../src/adapters/node/index.js';
import { writeLongRun } from '../../test/cli/long-run.mjs';
import { launchChromium } from './support/browser.js';

const TRIES = 5;
const root = mkdtempSync(join(tmpdir(), 'loopwright-'));
const browser = await launchChromium();

/** The milliseconds from the start of navigation until each selector has been drawn. */
async function timeOnce(store: string, address: string, selectors: string[]): Promise<number[]> {
  const server = spawn(process.execPath, ['dist/cli/main.js', 'ui', '--json', '--store', store]);
  const page = await browser.newPage();
  try {
    const { url } = JSON.parse((await once(server.stdout, 'data'))[0]);
    await page.goto(url + address, { waitUntil: 'commit' });
    const times: number[] = [];
    for (const selector of selectors) {
      const drawn = await page.waitForFunction(
        (wanted) => document.querySelector(wanted) && performance.now(),
        selector,
      );
      times.push(Number(await drawn.jsonValue()));
    }
    return times;
  } finally {
    await page.close();
    server.kill();
    await once(server, 'close');
  }
}

async function measure(name: string, store: string, address: string, first: string, all: string): Promise<void> {
  const tries: number[][] = [];
  while (tries.length < TRIES) tries.push(await timeOnce(store, address, [first, all]));
  const median = (index: number): number =>
    Math.round(tries.map((times) => times[index] ?? 0).sort((one, other) => one - other)[TRIES >> 1] ?? 0);
  console.log(`${name}: first rows ${median(0)} ms, all read ${median(1)} ms (load ${loadavg()[0]})`);
}

try {
  const [many, long] = [join(root, 'many'), join(root, 'long')];
  const store = new FileCheckpointStore(many, { sync: false });
  for (let n = 0; n < 10_000; n++) await writeLongRun(store, `order-${n}`, 3);
  await writeLongRun(new FileCheckpointStore(long, { sync: false }), 'long', 33_333);
  await measure('10,000 sessions', many, '', 'td a', '.clear');
  await measure('100,000 entries', long, '&session=long', '.step', 'nav.pager');
} finally {
  await browser.close();
  rmSync(root, { recursive: true });
}
