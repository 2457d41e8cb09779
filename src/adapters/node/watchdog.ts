// How the processes of one command are found and ended, whatever has become of its owner.
//
// A process group is not enough, since coding agents start each shell command in a group of its own. So a command also
// gets a mark: a random number, kept as its soft limit on resident memory. Linux does not enforce that limit, every
// descendant inherits it, and /proc shows it. Unlike a pid, a mark is never reused.

import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';

/** A number of kilobytes that is far above any real limit, and below the one that stands for no limit. */
export const MARK = /^1\d{14}$/;

export function newMark(): string {
  return String(randomInt(1e14, 2e14));
}

/**
 * Reads a process group's id, and waits for its input to close. It kills that group and, unless it was told `group`,
 * every process whose field 25 of proc_pid_stat(5) is `$1`. Those are all stopped first, or else a shell could go on to
 * its next command when its child dies. It drops any mark of its own, to outlive an owner that is itself a command.
 */
const SCRIPT = String.raw`
ulimit -S -m "$(ulimit -H -m)"
read -r group
read -r extent
[ -z "$group" ] || kill -s KILL -- "-$group"
[ "$extent" = group ] && exit
tries=0
while [ $((tries += 1)) -le 200 ]; do
  pids=$(grep -ls ") [^ZX]\( [^ ]*\)\{21\} $1 " /proc/[0-9]*/stat | cut -d/ -f3)
  killed=
  for pid in $pids; do kill -s STOP "$pid"; done
  for pid in $pids; do kill -s KILL "$pid" && killed=yes; done
  [ "$killed" ] || exit 0
  sleep 0.02
done`;

/** A process that ends a command when it is told to, or when this process dies and so closes its pipe. */
export class Watchdog {
  readonly #input: NodeJS.WritableStream;
  readonly #exited: Promise<void>;
  #isGone = false;

  constructor(mark: string) {
    const child = spawn('/bin/sh', ['-c', SCRIPT, 'loopwright-watchdog', String(BigInt(mark) * 1024n)], {
      cwd: '/',
      env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ''}`, LC_ALL: 'C' },
      stdio: ['pipe', 'ignore', 'ignore'],
      detached: true,
    });
    this.#input = child.stdin.on('error', () => {});
    this.#exited = new Promise((resolve) => {
      const onGone = (): void => {
        this.#isGone = true;
        resolve();
      };
      child.on('exit', onGone).on('error', onGone);
    });
  }

  get isGone(): boolean {
    return this.#isGone;
  }

  watchGroup(pid: number): this {
    this.#input.write(`${pid}\n`);
    return this;
  }

  /** Resolves once the processes have been killed. With `group`, a daemon that has left the group lives on. */
  kill(extent: 'group' | 'all'): Promise<void> {
    this.#input.end(extent === 'group' ? 'group\n' : '');
    return this.#exited;
  }
}
