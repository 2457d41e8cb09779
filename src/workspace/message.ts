import { oneLine } from '../support/text.js';
import { named, type Review } from './review.js';
import { nextTask } from './tasks.js';

/** How many items of one kind a message lists. The rest follow in later rounds. */
const MAX_LISTED = 20;
const MAX_FAILURES = 5;

const SETUP = `This is the project's first round. Set it up, keep what its files already hold, and build no feature yet:
1. Write init.sh, which installs what the project needs and starts it.
2. Write FEATURES.json with every feature that the goal needs, all failing:
   [{ "id": "login", "description": "What a user can do, in words that can be tested", "status": "failing", "verified": null }]
3. List the tasks under "Pending" in TASKS.md.
4. Write what you did in PROGRESS.md.
5. Make the first commit, after \`git init\` if this folder is not a repository.`;

const WRAP_UP =
  'Verify end to end, keep the evidence in ARTIFACTS/, and update TASKS.md and PROGRESS.md before ending.';

/** The message that opens a round. It assumes that the agent remembers nothing. */
export function composeMessage(dir: string, goal: string | undefined, review: Review, remarks: string[]): string {
  const failures = review.failures.map(
    ({ id, output }) =>
      `The end-to-end check of "${oneLine(id)}" failed, so it was set back to failing:\n${output.replace(/^/gm, '  > ')}`,
  );
  const feedback = [...listed(review.problems), ...listed(remarks), ...listed(failures, MAX_FAILURES)];
  return [
    `Your workspace is ${dir}. Read AGENTS.md and WORK.md there first.`,
    goal && `The goal: ${goal}`,
    feedback.length > 0 && `Put this right first:\n${feedback.join('\n')}`,
    review.needsSetup ? SETUP : `Start up as WORK.md says. ${assignment(review)}\n\n${WRAP_UP}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

function assignment({ tasks, features, problems }: Review): string {
  const task = nextTask(tasks);
  if (task) {
    const verb = task.status === 'in-progress' ? 'Continue the task in progress' : 'Take this task';
    return `${verb}, and no other: ${oneLine(task.title, 500)}`;
  }
  if (problems.length > 0) return 'The repair above is the task of this round.';
  const failing = features.filter(({ status }) => status === 'failing').map(named);
  if (failing.length === 0) return 'Every feature passes. See that TASKS.md lists the finished work under "Done".';
  return `No task is ready, yet these features fail. Add tasks for them to TASKS.md, and do one:\n${listed(failing).join('\n')}`;
}

function listed(items: readonly string[], limit: number = MAX_LISTED): string[] {
  const more = items.length > limit ? [`and ${items.length - limit} more`] : [];
  return [...items.slice(0, limit), ...more].map((item) => `- ${item}`);
}
