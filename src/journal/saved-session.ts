import type { Message } from '../model/message.js';
import { Answers } from '../stop/answers.js';
import { deepFreeze } from '../support/json.js';
import { MessageIndex } from './message-index.js';
import { Posts } from './posts.js';
import { openCalls } from './run-state.js';
import { SessionState } from './session-state.js';
import type { Codec, Parts } from './snapshots.js';

/** A message of the prompt is saved as its index, since a compaction knows the pinned ones by identity. */
type Pin = number | Message | undefined;

/** A session's state as plain JSON. */
export function sessionCodec(sessionId: string): Codec<SessionState> {
  return {
    create: () => new SessionState(sessionId),
    save: (state, parts) => (state.uncut ? undefined : save(state, parts)),
    restore: (saved, parts) => restore(sessionId, saved, parts),
    runOf: ({ run }) => run.number,
    trim({ run }) {
      if (run.iterations > 0) run.finished = run.conditions = undefined;
    },
  };
}

/** Whatever is not named here is plain already. */
function save(state: SessionState, parts: Parts) {
  const {
    sessionId: _,
    unanswered: __,
    run,
    prompt,
    unknown,
    posts,
    jobs,
    childUsage,
    messageIds,
    task,
    earlierTasks,
    ...own
  } = state;
  const { finished, answers, message, conditions, ...ownOfRun } = run;
  const indexes = new Map<Message | undefined, number>(prompt.messages.map((one, index) => [one, index]));
  const pin = (pinned: Message | undefined): Pin => indexes.get(pinned) ?? pinned;
  return {
    own,
    run: { own: ownOfRun, message: pin(message), answers: answers?.list() },
    conditions: finished?.length ? undefined : conditions,
    task: task.map(pin),
    earlierTasks: earlierTasks?.map(pin),
    prompt: prompt.save(parts),
    unknown: unknown.save(),
    posts: posts?.save(),
    jobs: jobs && [...jobs],
    childUsage: childUsage && [...childUsage],
    messageIds: messageIds?.save(parts),
  };
}

function restore(sessionId: string, saved: ReturnType<typeof save>, parts: Parts): SessionState {
  const state = Object.assign(new SessionState(sessionId), saved.own);
  const run = Object.assign(state.run, saved.run.own);
  const unpin = (pin: Pin): Message | undefined =>
    typeof pin === 'number' ? state.prompt.messages[pin] : deepFreeze(pin);
  state.prompt.restore(saved.prompt, parts);
  state.unknown.restore(saved.unknown);
  state.task = saved.task.map(unpin) as Message[];
  state.earlierTasks = saved.earlierTasks?.map(unpin) as Message[] | undefined;
  state.posts = saved.posts && new Posts().restore(saved.posts);
  state.jobs = saved.jobs && new Map(saved.jobs);
  state.childUsage = saved.childUsage && new Map(saved.childUsage);
  state.messageIds = saved.messageIds && new MessageIndex().restore(saved.messageIds, parts);

  run.message = unpin(saved.run.message);
  if (saved.run.answers) run.answers = new Answers().restore(saved.run.answers);
  if (saved.conditions) run.conditions = saved.conditions;
  if (run.conditions || run.iterations === 0) run.finished = [];
  if (run.calls) state.unanswered = new Map(openCalls(run).map((call) => [call.part.id, call]));
  // What the host's code is shown is frozen, as it is in a fold.
  for (const call of run.last?.calls ?? []) deepFreeze([call.input, call.output, call.files]);
  for (const { part, result, checked } of run.calls ?? []) deepFreeze([part, result, checked]);
  for (const { part } of state.jobs?.values() ?? []) deepFreeze(part);
  return state;
}
