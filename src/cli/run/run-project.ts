import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { acpAgent } from '../../adapters/acp/index.js';
import { stopFiles } from '../../adapters/node/index.js';
import { endLeftovers } from '../../adapters/node/process-records.js';
import { driveLoop, maxCost, maxRounds, type RunResult, type Usage } from '../../index.js';
import { EXIT, type Invocation, usageError } from '../command.js';
import { formatCost } from '../cost.js';
import { brief } from '../format.js';
import { commandLine } from '../shell.js';
import { AGENT_ID, driveToEnd, stopFileEnding } from './drive.js';
import { type Ending, exitCodeOf, MESSAGE_FAILED } from './ending.js';
import { Progress } from './progress.js';
import { keepOutOfGit, OWN_FOLDER, sessionIn } from './project-files.js';
import { lockProject } from './project-lock.js';
import { ProjectWork, refuseIfNoTask } from './project-work.js';
import type { Settings } from './settings.js';
import { catchingSignals } from './signals.js';

type Result = Ending & { readonly sessionId?: string; readonly usage?: Usage };

const COST_NOTE = 'An agent may report its cost only as a round ends, so the last round can pass --max-cost';

/** Works on the project in the current folder, says why that ended, and resolves to the exit code. */
export async function runProject(settings: Settings, invocation: Invocation): Promise<number> {
  const { goal, taskFile, featureFile } = settings;
  // The workspace would otherwise fill a mistaken folder with the files of a new project.
  if (!(goal ?? taskFile ?? featureFile) && !['TASKS.md', 'FEATURES.json'].some((name) => existsSync(name))) {
    throw usageError('There is no TASKS.md here. Name your task file with --tasks, or begin a new project with --goal');
  }
  const release = await lockProject();
  const result: Result = release
    ? await work(settings, invocation).finally(release)
    : { reason: 'already_running', detail: 'Another `loopwright run` is at work on this project' };

  const { terminal, options } = invocation;
  const exitCode = exitCodeOf(result);
  const cost = result.usage ? ` Cost so far: ${formatCost(result.usage)}` : '';
  const summary = `(${brief(result.reason, 80)}): ${brief(result.detail, 1000).replace(/\.?$/, '.')}${cost}`;
  if (options.json) terminal.printJson({ exitCode, ...result });
  else if (exitCode === EXIT.ok) terminal.print(terminal.paint('green', `Done ${summary}`));
  else terminal.warn(`Not done ${summary}`);
  return exitCode;
}

async function work(settings: Settings, { openStore, terminal, options }: Invocation): Promise<Result> {
  const { command, allow, maxSteps, timeoutMs, resetBudget } = settings;
  // This start may end, or wait for hours, without starting a command of its own.
  await endLeftovers();
  const stopFlag = stopFiles(OWN_FOLDER);
  if (stopFlag.isSet(AGENT_ID)) return stopFileEnding(stopFlag);
  await refuseIfNoTask(settings);
  const opened = await openStore({ create: true });
  keepOutOfGit(opened.name);
  const sessionId = sessionIn(opened.name);
  const progress = new Progress(terminal, opened, allow, options.json === true);
  const earlier = await opened.sessions.status(sessionId);
  const project = new ProjectWork(settings, earlier !== undefined && earlier.state !== 'ended');
  const { workspace } = project;
  const rounds = workspace.triggerOptions();
  if (settings.acceptRemovals) await workspace.acceptRemovals();

  const agent = acpAgent({ command, allow, maxSteps, timeoutMs, store: opened.store });
  const { journals } = agent.loop.core;
  const hasUnreadMessage = async (): Promise<boolean> => (await journals.read(sessionId)).unread !== undefined;
  const driver = driveLoop(agent.loop, {
    ...rounds,
    async defaultMessage(call) {
      const message = await rounds.defaultMessage(call);
      const { counts, failures } = await workspace.status(call);
      for (const { output } of failures) progress.showFailedCheck(output);
      progress.say(
        `Round ${call.round}: ${counts.done} done, ${counts.open} open, ${counts.setAside} set aside`,
        'bold',
      );
      return message;
    },
    stopWhen: [
      ...rounds.stopWhen.map((condition) => project.betweenRounds(condition, hasUnreadMessage)),
      ...(settings.maxCostUsd === undefined ? [] : [maxCost(settings.maxCostUsd)]),
      ...(settings.maxRounds === undefined ? [] : [maxRounds(settings.maxRounds)]),
    ],
    agentId: (id) => (id === sessionId ? AGENT_ID : undefined),
    // Only the project's files can say that the work is done.
    stopTokens: [],
    outcomeOf,
    stopFlag,
    freshContext: true,
    countsAllMessages: true,
    delayMs: 0,
  });
  agent.loop.on('*', project.onLoopEvent);
  agent.loop.on('*', progress.onLoopEvent);
  driver.on('*', progress.onTriggerEvent);

  progress.say(`To see every step: ${commandLine(opened, 'show', sessionId)}`, 'dim');
  progress.say(`To stop after a round: touch ${relative('.', stopFlag.path(AGENT_ID))}`, 'dim');
  if (settings.maxCostUsd !== undefined) progress.say(COST_NOTE, 'dim');
  progress.showWaits(earlier);
  const ending = await catchingSignals((interrupt) =>
    driveToEnd({ driver, sessionId, stopFlag, resetBudget, interrupt }).finally(() =>
      Promise.all([driver.close(), agent.close()]),
    ),
  );
  for (const output of project.failedChecks) progress.showFailedCheck(output);
  const { usage } = (await opened.sessions.status(sessionId)) ?? {};
  if (exitCodeOf(ending) === EXIT.ok && project.hasLastRoundFailed) {
    const { task, earlierTasks = [] } = await journals.read(sessionId);
    // The agent may have carried out a part of the message, so it is not sent again.
    if (task.length + earlierTasks.length > 0) return { ...MESSAGE_FAILED, sessionId, usage };
  }
  const wereRemoved = ending.reason === 'needs_user' && (await workspace.review()).removedTasks.length > 0;
  const detail = wereRemoved ? `${ending.detail}. Put them back, or give --accept-removals` : ending.detail;
  return { ...ending, detail, sessionId, usage };
}

/**
 * After these, the conditions decide. An agent that is stuck on one task, or refuses it, may do the next, and the
 * round that spent the budget may have finished the work.
 */
function outcomeOf({ reason }: RunResult<unknown>): 'unfinished' | undefined {
  return ['stuck', 'error_threshold', 'refused', 'max_cost'].includes(reason) ? 'unfinished' : undefined;
}
