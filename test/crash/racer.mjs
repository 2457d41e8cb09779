// Appends as fast as it can until the journal holds `length` entries, and reports the positions that it won.
import { once } from 'node:events';

const { storesUrl, storeName, dir, length } = JSON.parse(process.argv[2]);
const { store, close } = (await import(storesUrl)).stores[storeName](dir);
process.send('ready');
await once(process, 'message');

const won = [];
for (let position = 0; position < length; position += (await store.load('race', position)).length) {
  // Every racer writes the same, so that only the store's own marks can tell the winner.
  const pair = [position, position + 1].map((n) => ({ v: 1, epoch: 'e', type: 'test', n }));
  try {
    await store.append('race', position, pair);
    won.push(position, position + 1);
  } catch (error) {
    if (error.code !== 'conflict') throw error;
  }
}
close?.();
process.send(won, () => process.disconnect());
