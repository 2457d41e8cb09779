import { readFileSync } from 'node:fs';

/** A process that has ended, and has not been reaped, is not alive. */
export function isAlive(pid) {
  try {
    return !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'));
  } catch {
    return false;
  }
}

/** The watchdogs that a process has started. */
export function watchdogsOf(pid) {
  return readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')
    .split(' ')
    .filter((child) => child && readFileSync(`/proc/${child}/cmdline`, 'utf8').includes('loopwright-watchdog'))
    .map(Number);
}
