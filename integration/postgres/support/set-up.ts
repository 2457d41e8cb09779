import { ExecutionLoop, type LoopOptions, openSessions, RetryPolicy, textOf, tool } from 'loopwright';
import { PostgresCheckpointStore, PostgresClient, PostgresWorker } from 'loopwright/postgres';
import { scriptedModel } from 'loopwright/testing';
import { PgBoss } from 'pg-boss';
import { expect, onTestFinished, vi } from 'vitest';
import type { Database } from './database.ts';

export const userTexts = ({ messages }) =>
  messages.filter(({ role }) => role === 'user').map(({ content }) => textOf(content));
export const echo = () => scriptedModel((request) => `re: ${userTexts(request).at(-1)}`);
export const rateLimit = (seconds) =>
  Object.assign(new Error('Slow down'), { status: 429, headers: { 'retry-after': String(seconds) } });
export const noWaiting = { model: new RetryPolicy({ minDelayMs: 1, maxDelayMs: 10 }) };

export function closing(part) {
  onTestFinished(() => part.close());
  return part;
}

/** Workers and clients of one agent. `sessions` is what any other process would have. */
export function partsOn(database: Database, options: LoopOptions, clientOptions = {}) {
  const { pool } = database;
  const errors = [];
  const common = { pool, PgBoss, onError: (error) => errors.push(error) };
  const newLoop = (more = {}) => new ExecutionLoop({ ...options, ...more, store: new PostgresCheckpointStore(pool) });
  const newWorker = (more = {}) => closing(new PostgresWorker({ ...common, loop: newLoop(), concurrency: 3, ...more }));
  const startWorker = async (more = {}) => {
    const worker = newWorker(more);
    await worker.start();
    return worker;
  };
  const newClient = (more = {}) => closing(new PostgresClient({ ...common, ...clientOptions, ...more }));
  const sessions = openSessions(new PostgresCheckpointStore(pool));
  return { ...database, errors, newLoop, newWorker, startWorker, newClient, client: newClient(), sessions };
}

/** A tool that runs until it is released or aborted. */
export function slowTool() {
  const { promise, resolve } = Promise.withResolvers();
  const execute = vi.fn(() => promise);
  const started = () => expect.poll(() => execute.mock.calls.length).toBe(1);
  return { slow: tool({ execute }), execute, started, release: () => resolve('done') };
}
