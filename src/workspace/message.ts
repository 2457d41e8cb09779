import { oneLine } from '../support/text.js';
import { type Findings, named } from './review.js';
import { nextTask } from './task.js';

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
export function composeMessage(dir: string, goal: string | undefined, review: Findings, remarks: string[]): string {
  const { isScaffolded } = review.layout;
  const outcome = review.features.length > 0 ? ', so it was set back to failing' : '';
  const failures = review.failures.map(
    ({ id, output }) => `The end-to-end check of "${oneLine(id)}" failed${outcome}:\n${output.replace(/^/gm, '  > ')}`,
  );
  const feedback = [...listed(review.problems), ...listed(remarks), ...listed(failures, MAX_FAILURES)];
  return [
    `Your workspace is ${dir}. Read ${isScaffolded ? 'AGENTS.md and WORK.md' : filesOf(review)} there first.`,
    goal && `The goal: ${goal}`,
    feedback.length > 0 && `Put this right first:\n${feedback.join('\n')}`,
    review.needsSetup ? SETUP : `${isScaffolded ? 'Start up as WORK.md says. ' : ''}${assignment(review)}`,
    !review.needsSetup && (isScaffolded ? WRAP_UP : plainWrapUp(review)),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function filesOf({ layout, features }: Findings): string {
  return [layout.taskFile, (features.length > 0 || !layout.taskFile) && layout.featureFile]
    .filter(Boolean)
    .join(' and ');
}

/** A project with files of its own has no WORK.md to say this. */
function plainWrapUp({ layout: { taskFile, featureFile }, features }: Findings): string {
  return [
    'You remember nothing from earlier rounds, and nobody is watching. Keep to the rules that the project gives.',
    'Check your work end to end before you call it finished.',
    taskFile &&
      `Then tick the task in ${taskFile}, or mark it as done in the way that file does. If it takes more than one round, ` +
        'list its steps under it as checkboxes, and tick those that are finished. If it needs an answer from the user, ' +
        'add "(needs user input)" to its line and write the question under it. Never delete or cancel an open task.',
    features.length > 0 &&
      `Mark each feature that now works as passing in ${featureFile}, in that file's own form. Never remove or reword one.`,
  ]
    .filter(Boolean)
    .join(' ');
}

function assignment({ tasks, features, problems, failures, layout }: Findings): string {
  const file = layout.taskFile ?? layout.featureFile;
  const task = nextTask(tasks);
  if (task) {
    const verb = task.status === 'in-progress' ? 'Continue the task in progress' : 'Take this task';
    const place = `${layout.taskFile ? 'line' : 'entry'} ${task.line} of ${file}`;
    return `${verb}, and no other: ${oneLine(task.title, 500)}\nIts details are at ${place}.`;
  }
  if (problems.length > 0 || (features.length === 0 && failures.length > 0))
    return 'The repair above is the task of this round.';
  const failing = layout.taskFile ? features.filter(({ status }) => status === 'failing').map(named) : [];
  if (failing.length > 0) {
    return `No task is ready, yet these features fail. Add tasks for them to ${file}, and do one:\n${listed(failing).join('\n')}`;
  }
  return `No task is ready. See that ${file} lists the finished work as done.`;
}

function listed(items: readonly string[], limit: number = MAX_LISTED): string[] {
  const more = items.length > limit ? [`and ${items.length - limit} more`] : [];
  return [...items.slice(0, limit), ...more].map((item) => `- ${item}`);
}
