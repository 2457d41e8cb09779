// What each process of a night begins with: a store whose appends are witnessed, and a line to the harness.
import { digest, openWitness } from '../witness.mjs';

const { storesUrl, storeName, name, ...options } = JSON.parse(process.argv[2]);
export const { dir } = options;
export const { store } = (await import(storesUrl)).stores[storeName](dir);

// The harness asks to hear of the next write, tool, model call or post, so that few kills meet an idle process.
let awaited;
process.on('message', (phase) => {
  awaited = phase;
});
process.on('disconnect', () => process.exit(1));
export const { witness, during } = openWitness(dir, name, (phase) => {
  if (phase !== awaited) return;
  awaited = undefined;
  process.send('busy');
});

const append = store.append.bind(store);
store.append = (journal, position, entries) => {
  const hashes = entries.map(digest);
  return during('write', { writing: hashes }, async () => {
    await append(journal, position, entries);
    witness({ acknowledged: hashes, journal, position });
  });
};
