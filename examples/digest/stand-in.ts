import { type Message, type Model, type ModelReply, type Part, type ToolMessage, textOf } from 'loopwright';
import type { Topic } from './web-fetch.js';

const CHARS_PER_TOKEN = 4;

/** Plays the model's part by a few rules, from the history alone. Its token counts are estimates. */
export const standIn: Model = async ({ messages }): Promise<ModelReply> => {
  const part = nextStep(messages);
  const tokens = (value: unknown): number => Math.ceil(JSON.stringify(value).length / CHARS_PER_TOKEN);
  return {
    content: [part],
    finish: part.type === 'tool-call' ? 'tool-calls' : 'stop',
    usage: { inputTokens: tokens(messages), outputTokens: tokens(part) },
    modelId: 'stand-in',
  };
};

function nextStep(messages: readonly Message[]): Part {
  const [task] = messages;
  const feeds = task?.role === 'user' ? textOf(task.content).split('\n').slice(1) : [];
  const fetched = messages.filter(
    (message): message is ToolMessage => message.role === 'tool' && message.name === 'web_fetch',
  );
  const last = messages.at(-1);

  if (last?.role !== 'tool') {
    const url = feeds[fetched.length];
    return url ? call('web_fetch', { url }) : call('write_file', index(fetched));
  }
  if (last.status !== 'ok') return { type: 'text', text: `Skipped step ${messages.length}: ${last.output}` };
  if (last.name === 'web_fetch')
    return call('write_file', { path: pageName(fetched.length - 1), ...(last.output as Topic) });
  return { type: 'text', text: last.output === 'Wrote index.html' ? `${last.output}.\nDONE` : `${last.output}.` };
}

function index(fetched: readonly ToolMessage[]): Topic & { path: string } {
  const stories = fetched.map(({ status, output }, position) => {
    if (status !== 'ok') return { title: `Feed ${position + 1} could not be read`, summary: String(output) };
    const topic = output as Topic;
    return {
      title: topic.title,
      summary: topic.stories.map(({ title }) => title).join(' · '),
      link: pageName(position),
    };
  });
  return { path: 'index.html', title: 'Digest', stories };
}

function pageName(position: number): string {
  return `topic-${position + 1}.html`;
}

function call(name: string, input: object): Part {
  return { type: 'tool-call', name, input };
}
