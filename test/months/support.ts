import { ExecutionLoop, MemoryCheckpointStore, maxIterations, tool, windowCompaction } from 'loopwright';

/** A view of a store that counts the entries read through it. `more` replaces methods, or removes them with `undefined`. */
export function viewOf(inner, more = {}) {
  const names = ['append', 'list', 'delete', 'hold', 'release', 'isHeld', 'saveSnapshot', 'loadSnapshot'];
  const view = {
    ...Object.fromEntries(names.map((name) => [name, inner[name]?.bind(inner)])),
    read: 0,
    largest: 0,
    async load(...range) {
      const entries = await inner.load(...range);
      view.read += entries.length;
      view.largest = Math.max(view.largest, entries.length);
      return entries;
    },
    ...more,
  };
  return view;
}

export const NO_SNAPSHOTS = { saveSnapshot: undefined, loadSnapshot: undefined };

/** The same journals in a store of their own, with no snapshots. */
export async function bareCopy(store) {
  const copy = new MemoryCheckpointStore();
  for await (const key of store.list()) await copy.append(key, 0, await store.load(key));
  return viewOf(copy, NO_SNAPSHOTS);
}

const text = (words) => ({ content: [{ type: 'text', text: words }], finish: 'stop' });
const call = (name, input) => ({ content: [{ type: 'tool-call', name, input }], finish: 'tool-calls' });

/** Answers "work N" with N calls, "pay N" with N calls and one that needs approval, and anything else at once. */
export function worker(store, options = {}) {
  const model = async ({ messages }) => {
    const last = messages.at(-1);
    const [verb, count] = (last.role === 'tool' ? String(last.output) : last.content[0].text).split(' ');
    if (Number(count) > 0) return call('step', { verb, left: count - 1 });
    return verb === 'pay' ? call('pay', {}) : text(`Done: ${verb}`);
  };
  const tools = {
    step: tool({ input: { type: 'object' }, execute: ({ verb, left }) => `${verb} ${left} ${'.'.repeat(300)}` }),
    pay: tool({ needsApproval: true, execute: () => 'paid' }),
  };
  const compaction = windowCompaction({ keepIterations: 4 });
  return new ExecutionLoop({ model, tools, store, compaction, stopWhen: [maxIterations(1e6)], ...options });
}

/** A store in which the session `s` has had this many messages, `m0` and on. */
export async function history(messages, store = new MemoryCheckpointStore()) {
  const loop = worker(store);
  for (let n = 0; n < messages; n++) await loop.run(`work${n} 2`, { sessionId: 's', messageId: `m${n}` });
  return store;
}
