// What the workers really did, in a file of its own that no store touches. Each line is one append to the page cache,
// which a kill cannot undo.
import { createHash } from 'node:crypto';
import { openSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';

export function openWitness(dir, worker) {
  const fd = openSync(join(dir, 'witness'), 'a');
  return (event) => writeSync(fd, `\n${JSON.stringify({ worker, ...event })}`);
}

/** A kill can cut a line that crosses a page. Such a line records nothing. */
export function readWitness(dir) {
  const lines = readFileSync(join(dir, 'witness'), 'utf8').split('\n');
  return lines.filter((line) => line.endsWith('}')).map((line) => JSON.parse(line));
}

export function digest(entry) {
  return createHash('sha256').update(JSON.stringify(entry)).digest('base64').slice(0, 12);
}
