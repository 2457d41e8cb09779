import { driveLoop, ExecutionLoop, MemoryCheckpointStore, openSessions } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import { scriptedModel } from 'loopwright/testing';
import { expect, onTestFinished } from 'vitest';
import { interceptedStore, quick } from '../loop/support.js';
import { tempDir } from '../support/temp-dir.js';

/** For each kind of store, makes one and returns a function that opens it as another process would. */
export const STORES = {
  memory() {
    const store = new MemoryCheckpointStore();
    return () => store;
  },
  files() {
    const dir = tempDir();
    return () => new FileCheckpointStore(dir, { sync: false });
  },
  'four methods'() {
    const store = new MemoryCheckpointStore();
    return () => interceptedStore((write) => write(), store);
  },
};

/** Makes one call after each message, and then answers. */
export const once =
  (call, answer = 'Finished.') =>
  ({ messages }) =>
    messages.at(-1).role === 'tool' ? answer : call;
export const costing = (costUsd) => ({ inputTokens: 1, outputTokens: 1, costUsd });
export const reset = () => Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET' });
export const slowDown = (seconds) =>
  Object.assign(new Error('Slow down'), { status: 429, headers: { 'retry-after': `${seconds}` } });
export const notPending = { code: 'not_pending' };
export const S = { sessionId: 's' };

/** An app on one store. Each `boot` is a new process with the same model and tools. */
export function app(script, options = {}, open = STORES.memory()) {
  const model = scriptedModel(script);
  const boot = (more = {}) =>
    new ExecutionLoop({ model, retry: { model: quick() }, store: open(), ...options, ...more });
  const sessions = openSessions(open());
  const status = (id = 's') => sessions.status(id);
  const until = (expected, id = 's') => expect.poll(() => status(id), { interval: 10 }).toMatchObject(expected);
  const firstPending = async (id = 's') => (await status(id)).pending[0].callId;
  const prompt = () => JSON.stringify(model.requests.at(-1).messages);
  return { model, boot, sessions, status, until, firstPending, prompt, open };
}

export function closing(part) {
  onTestFinished(() => part.close());
  return part;
}

export const drive = (loop, options = {}) =>
  closing(driveLoop(loop, { defaultMessage: 'Go on.', delayMs: 0, ...options }));

/** A view of `store` whose process dies at its first write that `matches`. Nothing of it is stored from then on. */
export function dyingAt(matches, store) {
  let dead = false;
  return interceptedStore((write, entries) => {
    dead ||= entries.some(matches);
    return dead ? Promise.reject(new Error('killed')) : write();
  }, store);
}

export async function keysOf(store) {
  const keys = [];
  for await (const key of store.list()) keys.push(key);
  return keys;
}
