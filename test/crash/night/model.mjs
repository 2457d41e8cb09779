// The stand-in for a careless model. Each call has an order of its own, so an order that takes effect twice is a repeat.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { textOf } from 'loopwright';
import { historyProblem } from 'loopwright/testing';
import { FROM_PERSON, pick } from './plan.mjs';
import { during, witness } from './process.mjs';

const STEPS = [['charge'], ['charge', 'book'], ['book'], ['refund'], ['refund', 'charge'], ['render'], ['nap']];
const ANSWERS = Array(6).fill([]);
const MAIN_STEPS = [...STEPS, ['delegate'], ['delegate', 'charge'], ['delegate', 'delegate'], ...ANSWERS];

export const mainModel = standIn(({ session, replyId }) => ({
  names: pick(MAIN_STEPS),
  orders: `@${session} ${replyId}`,
}));

/** Its orders follow from its task and its turn, so a subagent that began again would repeat them. */
export const subagentModel = standIn(({ messages }) => {
  const task = textOf(messages[0].content);
  const turn = messages.filter(({ role }) => role === 'assistant').length;
  return { task, names: turn === 0 ? ['charge', 'book'] : turn === 1 ? pick(STEPS) : [], orders: `${task}/${turn}` };
});

function standIn(nextStep) {
  return ({ messages }) => {
    const session = JSON.stringify(messages).match(/@([\w-]+)/)[1];
    const replyId = randomUUID().slice(0, 13);
    const { task, names, orders } = nextStep({ messages, session, replyId });
    return during('model', { asked: replyId, session, task }, async () => {
      const problem = historyProblem(messages);
      if (problem) throw Object.assign(new Error(problem), { status: 400 });
      await sleep(Math.random() * 10);
      const repeats = justUnknown(messages);
      const calls = repeats.length > 0 ? repeats : names.map((name, index) => callOf(name, `${orders}.${index}`));
      witness({ answered: replyId });
      return {
        content: [{ type: 'text', text: replyId }, ...calls.map((call) => ({ type: 'tool-call', ...call }))],
        finish: calls.length > 0 ? 'tool-calls' : 'stop',
        usage: { inputTokens: 10, outputTokens: 1, costUsd: 1 },
      };
    });
  };
}

function callOf(name, order) {
  return { name, input: name === 'delegate' ? { task: order } : name === 'refund' ? { order, usd: 5 } : { order } };
}

/** The calls that the model has just heard are unknown: from a result, from a subagent, or at the top of a fresh round. */
function justUnknown(messages) {
  const last = messages.findLastIndex(({ role }) => role === 'assistant');
  const news = messages.slice(last + 1);
  const notes = news.flatMap(({ role, content }) => (role === 'user' ? textOf(content) : []));
  if (notes.some((text) => text.startsWith(FROM_PERSON))) return [];

  const results = news.filter(({ role }) => role === 'tool');
  const own = results
    .filter(({ status }) => status === 'unknown')
    .map(({ callId }) => messages[last].content.find(({ id }) => id === callId));
  const listed = [...notes, ...results.map(({ output }) => String(output))]
    .flatMap((text) => [...text.matchAll(/\bcharge\b[^\n{]*(\{[^\n}]*\})/g)])
    .map(([, input]) => ({ name: 'charge', input: JSON.parse(input) }));
  const isSettled = ({ input }) => notes.some((text) => text.includes(`Result of ${input.order ?? input.task};`));
  return [...own, ...listed].filter((call) => !isSettled(call)).map(({ name, input }) => ({ name, input }));
}
