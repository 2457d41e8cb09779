// The project's workspace, kept in step with the agent's rounds.

import { describeError, type LoopEvent, type RoundCondition } from '../../index.js';
import { hasCode } from '../../support/errors.js';
import { type Verify, verifyCommand, Workspace, type WorkspaceOptions } from '../../workspace/index.js';
import { usageError } from '../command.js';
import { brief } from '../format.js';
import type { Settings } from './settings.js';

export class ProjectWork {
  readonly workspace: Workspace;
  hasLastRoundFailed = false;
  /** A round has begun and not ended, as while it waits for a usage limit. */
  #isMidRound: boolean;
  /** What each check has said since the agent last worked. */
  readonly #verdicts = new Map<string, boolean | string>();

  constructor(settings: Settings, isMidRound: boolean) {
    this.#isMidRound = isMidRound;
    const verify = settings.verify === undefined ? undefined : this.#once(verifyCommand(settings.verify));
    this.workspace = new Workspace('.', { ...filesOf(settings), verify, verifyTimeoutMs: settings.verifyTimeoutMs });
  }

  readonly onLoopEvent = (event: LoopEvent): void => {
    if (event.type !== 'start' && event.type !== 'end') return;
    this.#verdicts.clear();
    this.hasLastRoundFailed = event.type === 'end' && event.result.status === 'failed';
    this.#isMidRound = event.type === 'start' || event.result.status === 'paused';
  };

  /** What the checks have said against the work since the agent last worked. */
  get failedChecks(): string[] {
    return [...this.#verdicts.values()].filter((verdict) => typeof verdict === 'string');
  }

  /**
   * A task that is ticked in the middle of a round may be neither checked nor committed, so the files wait for its end.
   * Nor does the work end while the agent has yet to hear a person's message.
   */
  betweenRounds(condition: RoundCondition, hasUnreadMessage: () => Promise<boolean>): RoundCondition {
    const watch: RoundCondition['watch'] = () => {
      const watcher = condition.watch();
      return {
        step: (round) => watcher.step?.(round),
        check: async (view) => {
          if (this.#isMidRound) return false;
          // It is asked even if a message waits, since that is how the workspace learns that a round is over.
          const verdict = await watcher.check(view);
          return verdict && (await hasUnreadMessage()) ? false : verdict;
        },
      };
    };
    return { ...condition, watch };
  }

  #once(verify: Verify): Verify {
    return async (feature, call) => {
      const key = JSON.stringify([feature.id, feature.description]);
      const { signal } = call;
      // A check that runs out of time has failed. One that is interrupted says nothing.
      signal.addEventListener('abort', () => {
        if (hasCode(signal.reason, 'timeout')) this.#verdicts.set(key, describeError(signal.reason));
      });
      const verdict = this.#verdicts.get(key) ?? (await verify(feature, call));
      if (!signal.aborted) this.#verdicts.set(key, verdict);
      return verdict;
    };
  }
}

/** Without a task or a goal, the agent would be paid for rounds with nothing to do. */
export async function refuseIfNoTask(settings: Settings): Promise<void> {
  if (settings.goal !== undefined) return;
  const { tasks, features, problems, needsSetup } = await new Workspace('.', filesOf(settings)).review();
  if (needsSetup || [tasks, features, problems].some(({ length }) => length > 0)) return;
  const name = brief(settings.taskFile ?? settings.featureFile ?? 'this project', 500);
  throw usageError(`Found no task in ${name}. A task is a line such as "- [ ] Add a login page"`);
}

function filesOf({ goal, taskFile, featureFile }: Settings): WorkspaceOptions {
  return { goal, taskFile, featureFile };
}
