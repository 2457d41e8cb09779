import { yieldToEventLoop } from './timer.js';

/** Enough for a store to share its round trips among them. */
const BATCH = 32;
const MAX_BUSY_MS = 20;

/** Each item with what `work` makes of it, in order. It works on a few at once, and lets the event loop run. */
export async function* inBatches<Item, Value>(
  items: AsyncIterable<Item> | Iterable<Item>,
  work: (item: Item) => Promise<Value>,
): AsyncGenerator<readonly [Item, Value], void> {
  const batch: Item[] = [];
  const finish = (): Promise<(readonly [Item, Value])[]> =>
    Promise.all(batch.splice(0).map(async (item) => [item, await work(item)] as const));
  let restedAt = performance.now();
  for await (const item of items) {
    if (batch.push(item) < BATCH) continue;
    yield* await finish();
    if (performance.now() - restedAt < MAX_BUSY_MS) continue;
    await yieldToEventLoop();
    restedAt = performance.now();
  }
  yield* await finish();
}
