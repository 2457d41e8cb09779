// This folder has its own package.json, because pi-durable needs an older pi-ai than pi-agent-core does.
import { BACKGROUND_CONTEXT as context } from '@earendil-works/chord/context';
import { createAssistantMessageEventStream } from '@earendil-works/pi-ai';
import { createModels, createProvider } from '@earendil-works/pi-ai/models';
import {
  AssistantEntry,
  type Conversation,
  createRegistry,
  defineExtension,
  defineTool,
  Harness,
  type Storage,
} from '@earendil-works/pi-durable';
import { openNodeJsonlStorage } from '@earendil-works/pi-durable/storage/jsonl/node';
import { num, obj, str } from '@earendil-works/pi-schema';
import { lookup } from '../../harness/workload.ts';
import type { Adapter } from '../index.ts';
import { firstText, piModel, streamFunction } from '../pi-model.ts';

export const agent = { model: { provider: piModel.provider, modelId: piModel.id } };

export function openHarness(storage: Storage): Promise<Harness> {
  // The two versions of pi-ai have the same stream, but its private fields make the types differ.
  const stream = streamFunction(createAssistantMessageEventStream as never) as never;
  const models = createModels();
  models.setProvider(
    createProvider({
      id: piModel.provider,
      models: [piModel as never],
      api: { stream, streamSimple: stream },
      auth: { apiKey: { name: 'none', resolve: async () => ({ auth: {} }) } },
    }),
  );
  const tool = defineTool({
    name: 'lookup',
    description: 'lookup',
    parameters: obj({ i: num(), q: str() }),
    execute: async (input) => ({ output: [{ type: 'text', text: await lookup(input) }] }),
  });
  const registry = createRegistry();
  registry.install(defineExtension({ name: 'bench', tools: [tool] }));
  return Harness.open(storage, { models, registry }, context);
}

/** Sends a message, and gives the answer. */
export async function ask(conversation: Conversation, content: string): Promise<string> {
  const submission = await conversation.submit({ type: 'input', content }, context);
  const settled = await submission.wait(context);
  if (settled.status !== 'done' || settled.answer === undefined) throw new Error(JSON.stringify(settled));
  const { answer } = settled;
  const entry = await conversation.commit((tx) => tx.entry(AssistantEntry, answer), context);
  return firstText(entry?.model?.[0]?.content);
}

/** JSON Lines, with fsync. */
export async function piDurable(dir: string): Promise<Adapter> {
  const harness = await openHarness(await openNodeJsonlStorage(dir, context, { fsync: true }));
  return {
    run: async (id) => ask(await harness.createConversation({ ownership: { kind: 'ownerless' }, agent }, context), id),
    close: () => harness.close(context),
  };
}
