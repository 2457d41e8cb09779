import { fileURLToPath } from 'node:url';
import * as library from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';
import { expect, onTestFinished } from 'vitest';
import { tempDir } from '../support/temp-dir.js';
import { runCommand, startCommand } from './run-command.js';
import { createShop } from './shop.mjs';

export function newFolder() {
  const place = tempDir();
  return { place, store: new FileCheckpointStore(place, { sync: false }) };
}

/** The shop on a store, and the command on the same one. */
export function setUp({ place, store, cwd = undefined } = newFolder(), options = {}) {
  const effects = [];
  const loop = createShop(library, store, { onEffect: (name, input) => void effects.push([name, input]), ...options });
  const settings = { cwd, env: { LOOPWRIGHT_STORE: place } };
  const cli = (...args) => runCommand(args, settings);
  const start = (...args) => startCommand(args, settings);
  return {
    place,
    store,
    loop,
    sessions: loop.sessions,
    effects,
    settings,
    cli,
    start,
    /** The output of a command that must succeed, and say nothing else. */
    async text(...args) {
      const { stdout, ...rest } = await cli(...args);
      expect(rest).toEqual({ code: 0, stderr: '' });
      return stdout;
    },
    json: async (...args) => JSON.parse((await cli(...args, '--json')).stdout),
    /** Runs a message until it pauses, and resolves to the id of the call that waits. */
    pause: async (sessionId, message) => (await loop.run(message, { sessionId })).pending[0].callId,
    /** Begins a run that stays in a tool, with a function that gives its result. */
    async hang(sessionId) {
      const controller = new AbortController();
      const running = loop.run('hang', { sessionId, signal: controller.signal });
      onTestFinished(async () => {
        controller.abort();
        await running;
      });
      await expect.poll(async () => (await store.load(sessionId)).at(-1)?.type).toBe('intent');
      return () => running;
    },
    crash: (sessionId, message) =>
      runCommand([place, sessionId, message], { cwd, bin: fileURLToPath(new URL('killed-shop.mjs', import.meta.url)) }),
    serve() {
      const runner = loop.serve();
      onTestFinished(() => runner.close());
    },
    ended: (sessionId) => expect.poll(async () => (await loop.sessions.status(sessionId)).state).toBe('ended'),
  };
}
