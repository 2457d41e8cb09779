import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { isMainThread } from 'node:worker_threads';

/** Names one process, such that another can later tell whether it lives. It is stored as JSON. */
interface ProcessIdentity {
  /** Equal for two processes only if a pid means the same to both. Absent if that cannot be told. */
  readonly scope?: string;
  readonly pid: number;
  /** When the process started, in clock ticks since boot. Only Linux tells. */
  readonly start?: string;
  readonly mainThread: boolean;
}

/**
 * What this process can see of another. `pid-in-use` is a process that may only have inherited the other's pid.
 * `unknown` is another machine or container, or a worker thread, which can end while its process lives.
 */
export type Liveness = 'alive' | 'pid-in-use' | 'dead' | 'unknown';

let self: ProcessIdentity | undefined;

/** This thread's identity, in the form that `livenessOf` reads. */
export function ownIdentity(): string {
  return JSON.stringify(identify());
}

export function livenessOf(identityJson: string): Liveness {
  const identity = attempt((): ProcessIdentity | null => JSON.parse(identityJson));
  if (identity?.scope === undefined || identity.scope !== identify().scope) return 'unknown';
  const state = localLiveness(identity);
  return identity.mainThread || state === 'dead' ? state : 'unknown';
}

function identify(): ProcessIdentity {
  self ??= {
    ...(process.platform === 'linux' ? attempt(linuxIdentity) : { scope: hostname() }),
    pid: process.pid,
    mainThread: isMainThread,
  };
  return self;
}

function linuxIdentity(): Pick<ProcessIdentity, 'scope' | 'start'> {
  const { pid, start } = readStat('self');
  // This /proc was mounted for another pid namespace, and says nothing about the pids of ours.
  if (pid !== process.pid) return {};
  // Clones of a running virtual machine share a boot id, and a time namespace shifts the start times that /proc shows.
  const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim();
  const namespaces = [readlinkSync('/proc/self/ns/pid'), attempt(() => readlinkSync('/proc/self/ns/time'))];
  return { scope: [hostname(), boot, ...namespaces].join(' '), start };
}

function localLiveness({ pid, start }: ProcessIdentity): Liveness {
  const stat = start === undefined ? undefined : attempt(() => readStat(pid));
  // Z and X are a process that has ended, and that its parent has not yet reaped.
  if (stat) return stat.start === start && !'ZX'.includes(stat.state) ? 'alive' : 'dead';
  // There is no /proc, or it hides the processes of other users, or the process is gone.
  try {
    process.kill(pid, 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ESRCH') return 'dead';
  }
  return 'pid-in-use';
}

/** Fields 1, 3 and 22 of proc_pid_stat(5). Field 2 is the program's name in brackets, and may hold anything. */
function readStat(pid: number | 'self'): { pid: number; state: string; start: string } {
  const text = readFileSync(`/proc/${pid}/stat`, 'latin1');
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  return { pid: Number.parseInt(text, 10), state: fields[0] as string, start: fields[19] as string };
}

function attempt<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
