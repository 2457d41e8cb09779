// What the workers really did, in a file of its own that no store touches. Each line is one append to the page cache,
// which a kill cannot undo.
import { createHash } from 'node:crypto';
import { closeSync, openSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';

export function openWitness(dir, worker, onEnter) {
  const fd = openSync(join(dir, 'witness'), 'a');
  const witness = (event) => writeSync(fd, `\n${JSON.stringify({ worker, ...event })}`);
  async function during(phase, facts, work) {
    witness({ enter: phase, ...facts });
    onEnter?.(phase);
    try {
      return await work();
    } finally {
      witness({ leave: phase });
    }
  }
  return { witness, during, close: () => closeSync(fd) };
}

/** A kill can cut a line that crosses a page. Such a line records nothing. */
export function readWitness(dir) {
  const lines = readFileSync(join(dir, 'witness'), 'utf8').split('\n');
  return lines.filter((line) => line.endsWith('}')).map((line) => JSON.parse(line));
}

export function digest(entry) {
  return createHash('sha256').update(JSON.stringify(entry)).digest('base64').slice(0, 12);
}

/** The first of `phases` that a dead worker was in the middle of, if any. */
export function phaseAtDeath(events, name, phases = ['write', 'tool', 'model']) {
  const own = events.filter(({ worker }) => worker === name);
  const isOpen = (phase) => count(own, ({ enter }) => enter === phase) > count(own, ({ leave }) => leave === phase);
  return phases.find(isOpen);
}

export const count = (items, test) => items.filter(test).length;
export const distinct = (items, key) => new Set(items.map((item) => item[key])).size;
