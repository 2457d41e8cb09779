import { setTimeout } from 'node:timers/promises';
import type { SessionStatus } from '../index.js';
import { isPost } from '../journal/entry.js';
import { rootOf } from '../journal/keys.js';
import { hasCode } from '../support/errors.js';
import { CommandError, EXIT, type Invocation } from './command.js';
import type { OpenedStore } from './open-store.js';
import { answerableIn } from './overview.js';
import { commandLine, shellWord } from './shell.js';
import { statusOrThrow } from './summary.js';
import { visible } from './terminal.js';

/** A runner notices a post within a few hundred milliseconds. */
const UPTAKE = { waitMs: 1500, pollMs: 50 };

export const NO_WAIT = {
  'no-wait': { type: 'boolean', help: `Do not wait ${UPTAKE.waitMs / 1000}s to see whether an agent takes it up` },
} as const;

/** The help that `approve`, `deny` and `resolve` share. */
export const ANSWER_HELP = {
  json: '{ sessionId, callId, takenUp }',
  exitCodes: {
    [EXIT.ok]: 'The answer is stored. An agent acts on it when it serves the store or resumes the session',
    [EXIT.tooLate]: 'The call is not waiting: it has had its answer, or has expired',
  },
} as const;

type Posting = Pick<Invocation<typeof NO_WAIT>, 'options' | 'terminal' | 'openStore'>;

/** A post that has been stored. */
export interface Posted {
  readonly sessionId: string;
  /** The journal's length before it. */
  readonly from: number;
  /** What was done, as a harmless sentence. */
  readonly done: string;
  /** What `--json` says of it. */
  readonly fields: object;
  /** Why nothing is to act on it now, if that is known. */
  readonly later?: string | undefined;
}

/** Says that a post is stored, and whether anything is there to act on it. */
export async function reportPost({ options, terminal, openStore }: Posting, posted: Posted): Promise<number> {
  const { sessionId, done, fields, later } = posted;
  if (!options.json) terminal.print(done);
  const waitMs = options['no-wait'] ? 0 : UPTAKE.waitMs;
  // The post is stored, so a failure to look again must not be reported as a failure to post.
  const takenUp = !later && (await isTakenUp(await openStore(), posted, waitMs).catch(() => false));
  if (options.json) terminal.printJson({ sessionId, ...fields, takenUp });
  else if (takenUp) terminal.print('A live agent has the session.');
  else
    terminal.print(
      later ??
        'No agent has taken it up yet. It is stored, and waits for one that serves this store or resumes the session.',
    );
  return EXIT.ok;
}

async function isTakenUp({ sessions }: OpenedStore, { sessionId, from }: Posted, waitMs: number): Promise<boolean> {
  for (const deadline = performance.now() + waitMs; ; await setTimeout(UPTAKE.pollMs)) {
    if ((await sessions.status(sessionId))?.state === 'running') return true;
    for await (const entry of sessions.entries(sessionId, { from })) if (!isPost(entry)) return true;
    if (performance.now() >= deadline) return false;
  }
}

/** Posts an answer to a call, and reports it. If the call does not wait for that, the error lists those that do. */
export async function answerCall(
  invocation: Posting & Pick<Invocation, 'args'>,
  done: 'Approved' | 'Denied' | 'Resolved',
  post: (opened: OpenedStore, sessionId: string, callId: string) => Promise<void>,
): Promise<number> {
  const [given = '', callId = ''] = invocation.args;
  const opened = await invocation.openStore();
  // A subagent's call is answered through its parent, and it is the parent that goes on.
  const sessionId = rootOf(given);
  const before = await statusOrThrow(opened, sessionId);
  try {
    await post(opened, sessionId, callId);
  } catch (error) {
    if (!hasCode(error, 'not_pending')) throw error;
    const problem = `The call ${shellWord(callId)} is not waiting for ${done === 'Resolved' ? 'a result' : 'a decision'}.`;
    throw new CommandError(
      `${problem} ${describeWaiting(opened, await statusOrThrow(opened, sessionId))}`,
      EXIT.tooLate,
    );
  }
  const call = answerableIn(before).find((need) => need.callId === callId);
  const isOnlyRecorded = call?.kind === 'unknown' && before.state === 'ended';
  return reportPost(invocation, {
    sessionId,
    from: before.length,
    done: `${done} ${call ? visible(call.name) : 'the call'} (${shellWord(callId)}).`,
    fields: { callId },
    later: isOnlyRecorded ? "The run is over, so the model hears of it in the session's next run." : undefined,
  });
}

function describeWaiting(opened: OpenedStore, status: SessionStatus): string {
  const lines = answerableIn(status).map(
    ({ kind, name, callId }) =>
      `\n${shellWord(callId)}: ${visible(name)}, to ${kind === 'approval' ? 'approve or deny' : 'resolve'}`,
  );
  if (lines.length === 0) return 'No call in the session is: it may have been answered, or have expired.';
  return `These wait:${lines.join('')}\nSee their inputs with: ${commandLine(opened, 'show', status.sessionId)}`;
}
